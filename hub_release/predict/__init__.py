"""Labels for the paragraphs of a user's documents."""
