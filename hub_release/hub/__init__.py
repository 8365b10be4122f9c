"""Downloads, cards, publishing, verification and submissions."""
