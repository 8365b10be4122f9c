"""The tests and repairs that each document goes through on its own."""
