"""Decides what is public. Everything that is sent to the Hub is built here."""
