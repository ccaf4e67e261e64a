"""Telling notebooks apart across renames, moves and restarts, and keeping files for each."""
