"""How well `predict` finds coded targets, and the passages that experts marked for a question.

python -m benchmarks.findings --data DIR [--model sentence-transformers/all-MiniLM-L6-v2]
"""

import argparse
import re
from functools import partial
from pathlib import Path
from statistics import fmean

import numpy as np
import pandas as pd
from sklearn.feature_extraction.text import TfidfVectorizer
from sklearn.metrics import average_precision_score

from hub_release.predict.documents import Document, Paragraph
from hub_release.predict.findings import load_findings
from hub_release.predict.inputs import read_file
from hub_release.predict.questions import similarities
from hub_release.predict.tables import document_targets
from hub_release.readers.paragraphs import split_paragraphs


def target_recall(coded):
    """The share of coded targets whose percentage and both years are found, and the rows for each text."""
    words, whole, rows = load_findings("climate").targets, [], []
    for text in coded.itertuples():
        document = Document(list(map(Paragraph, split_paragraphs(text.text))), row=1)
        found = [target for _, target in document_targets(document, words)]
        wanted = text.reduction_percent, text.target_year, text.base_year
        whole.append(wanted in [(each.percent, each.target_year, each.base_year) for each in found])
        rows.append(len(found))
    return fmean(whole), fmean(rows)


def first_figures(coded):
    """The baseline: a text's first percentage, and the later and the earlier of its first two years."""

    def is_whole(text):
        percents = re.findall(r"(\d+(?:\.\d+)?) ?(?:%|per ?cent)", text.text)
        years = sorted(map(int, list(dict.fromkeys(re.findall(r"(?:19|20)\d\d", text.text)))[:2]))
        return [*map(float, percents[:1]), *years] == [
            text.reduction_percent,
            text.base_year,
            text.target_year,
        ]

    return fmean(map(is_whole, coded.itertuples()))


def plain_tfidf(questions, passages):
    terms = TfidfVectorizer(stop_words="english").fit(passages)
    return (terms.transform(questions) @ terms.transform(passages).T).toarray()


def with_embeddings(name):
    from hub_release.artifacts.models import resolve_model
    from hub_release.encoder.classifier import Features
    from hub_release.encoder.model import Model

    return partial(similarities, embeddings=Features.embeddings(Model(resolve_model(name)), 256))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--model", help="an embedding model to compare the ranking with")
    options = parser.parse_args()
    coded = pd.read_parquet(options.data / "targets/net_zero_tracker.parquet")
    for name, rows in (("even rows, on which the rules were written", coded[::2]), ("odd rows", coded[1::2])):
        whole, count = target_recall(rows)
        print(f"targets, {name}: {whole:.1%} whole, {count:.2f} rows; baseline {first_figures(rows):.1%}")

    judged = pd.read_parquet(options.data / "questions/chatreport_relevance.parquet")
    marked = pd.read_csv(options.data / "questions/ct_reit_passages.csv").groupby("question").page.agg(set)
    [report] = next(read_file(options.data / "corpus/reports/CT_REIT_2022_ESG_Report.pdf").parts)
    rankers = {"plain TF-IDF": plain_tfidf, "ours": similarities}
    for name, rank in (
        rankers | ({"with --ask-model": with_embeddings(options.model)} if options.model else {})
    ).items():
        precision = fmean(
            average_precision_score(rows.label != "no", rank([question], list(rows.text))[0])
            for question, rows in judged.groupby("question")
            if (rows.label != "no").any()
        )
        best = np.argsort(-rank(list(marked.index), [each.text for each in report.body]))[:, :5]
        hits = sum(
            any(report.body[at].page in pages for at in row) for row, pages in zip(best, marked, strict=True)
        )
        print(f"questions, {name}: MAP {precision:.3f}; a marked page in {hits} of {len(marked)}")


if __name__ == "__main__":
    main()
