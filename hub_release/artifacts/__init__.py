"""What is stored: results, heads, releases, a run's layout, the registry and a model's files."""
