"""What the notebook's variables hold. Objects are told by their type: asking one anything could run the user's code."""
