"""Read users' files: `tables` gives rows, `documents` gives blocks of text, and `repair` cleans text."""
