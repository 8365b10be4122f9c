"""Classifiers: splitting their rows, and fitting, saving, loading and exporting them."""
