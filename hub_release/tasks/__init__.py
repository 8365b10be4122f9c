"""Tasks: their files, kinds, sources, labelled rows and duplicates."""
