"""One classifier for one or many tasks."""
