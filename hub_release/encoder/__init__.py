"""Loads, saves and runs encoders. No other package knows a model's internals.

Start at `engine`, which runs a stock model through `packed` (without padding) or `padded` (any other family),
and at `checkpoints`, which loads and saves one.
"""
