"""A study file, its graph of steps, and the executors that run it."""
