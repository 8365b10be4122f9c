"""Classifiers: their examples and splits, the one fit, and loading."""
