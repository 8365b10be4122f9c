"""Curation and synthesis of pretraining corpora."""
