"""The TF-IDF settings of Calamai et al. (2025) on our splits, beside the scores that they report.

python -m benchmarks.published_tfidf --data DIR
"""

import argparse
from pathlib import Path

import numpy as np
from sklearn.compose import make_column_transformer
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import make_pipeline

from hub_release.classify.data import Split, load_task_data
from hub_release.tasks.task import load_task

REPORTED = {
    "climate_fever": 46.2,
    "climate_stance": 49.6,
    "climate_eng": 58.4,
    "climatext": 74.7,
    "cards": 62.7,
}


def _columns(split: Split) -> np.ndarray:
    return np.array([split.texts, *filter(None, [split.pairs])], dtype=object).T


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds benchmarks/")
    data = parser.parse_args().data
    for name, reported in REPORTED.items():
        rows = load_task_data(load_task(name), data)
        train = _columns(rows.train)
        # Each text of a pair has a vectoriser of its own.
        terms = make_column_transformer(*((TfidfVectorizer(), column) for column in range(train.shape[1])))
        model = make_pipeline(terms, LogisticRegression(class_weight="balanced", max_iter=1000))
        predictions = model.fit(train, rows.train.labels).predict(_columns(rows.test))
        print(f"{name}: measured {rows.task.score(rows.test.labels, predictions):.1f}, reported {reported}")


if __name__ == "__main__":
    main()
