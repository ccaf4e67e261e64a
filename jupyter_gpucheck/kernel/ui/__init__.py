"""Draws cards, and passes on what the user asks for. It decides nothing, and knows the rest only as `Actions`."""
