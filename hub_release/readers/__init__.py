"""Users' files as rows and paragraphs: tables, text, PDF and XML."""
