"""Leaderboards, statistics, tables and figures from stored results."""
