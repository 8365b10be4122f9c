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
from hub_release.tasks.loading import load_task

REPORTED_F1 = {
    "climate_fever": 46.2,
    "climate_stance": 49.6,
    "climate_eng": 58.4,
    "climatext": 74.7,
    "cards": 62.7,
}


def text_columns(split: Split) -> np.ndarray:
    """Return the split's texts as one column, or its pairs as two."""
    columns = [split.texts, split.pairs] if split.pairs else [split.texts]
    return np.array(columns, dtype=object).T


def main() -> None:
    """Fit and score each task that they report on."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds benchmarks/")
    data = parser.parse_args().data
    for name, reported in REPORTED_F1.items():
        task_data = load_task_data(load_task(name), data)
        train = text_columns(task_data.train)
        # Each text of a pair has a vectoriser of its own.
        vectorizers = [(TfidfVectorizer(), column) for column in range(train.shape[1])]
        model = make_pipeline(
            make_column_transformer(*vectorizers), LogisticRegression(class_weight="balanced", max_iter=1000)
        )
        predictions = model.fit(train, task_data.train.labels).predict(text_columns(task_data.test))
        measured = task_data.task.score(task_data.test.labels, predictions)
        print(f"{name}: measured {measured:.1f}, reported {reported}")


if __name__ == "__main__":
    main()
