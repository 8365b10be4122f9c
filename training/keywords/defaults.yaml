# The list that `hub-release curate` uses for each --kind when none is named. A study names its own.
academic: climate
web: climate
