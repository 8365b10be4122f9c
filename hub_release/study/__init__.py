"""Reads a study file, expands it into a graph of steps, and runs them on this machine or on Slurm."""
