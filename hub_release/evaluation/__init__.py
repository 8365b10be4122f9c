"""Scoring encoders on tasks."""
