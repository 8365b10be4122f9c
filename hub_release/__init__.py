"""Pretrain, merge, score and release a family of domain-adapted encoders."""

__version__ = "0.1.0"
