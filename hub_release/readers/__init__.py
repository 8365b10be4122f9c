"""Users' files as rows and paragraphs: tables, text, PDF, Word, HTML and XML."""
