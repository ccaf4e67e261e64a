"""Keeps what would otherwise be gone by the end of a cell: the native log, a command's output, and a death."""
