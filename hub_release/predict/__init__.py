"""Labels, quotes and counts the paragraphs of a user's documents. `command.py` runs the steps in order."""
