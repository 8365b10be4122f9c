"""Parameter-space merges, run by mergekit."""
