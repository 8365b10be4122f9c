"""Benchmark tasks: their files, rows, splits, kinds and audit."""
