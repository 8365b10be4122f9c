"""The records that the package stores, such as results, classifiers and releases, and scores' intervals."""
