"""What every stage shares. Nothing here imports torch."""
