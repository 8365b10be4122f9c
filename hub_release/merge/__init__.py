"""Merges the weights of several checkpoints into one, with mergekit's methods."""
