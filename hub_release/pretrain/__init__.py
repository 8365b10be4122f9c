"""Tokenisation and continued pretraining."""
