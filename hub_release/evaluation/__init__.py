"""The commands `evaluate`, `train` and `audit`, and a study's steps that score and train."""
