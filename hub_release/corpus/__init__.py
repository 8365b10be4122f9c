"""Documents in, a corpus out: reading, filtering, deduplication and synthesis."""
