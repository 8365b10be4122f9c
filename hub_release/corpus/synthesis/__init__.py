"""Text written by a language model from excerpts of another corpus."""
