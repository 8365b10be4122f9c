"""How right `predict`'s targets, answers and shares are, and what a question costs.

python -m benchmarks.findings --data DIR [--classifier FOLDER] [--model ASK_MODEL] [--only PART]
"""

import argparse
import os
import re
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path
from statistics import fmean
from types import SimpleNamespace

import numpy as np
import pandas as pd
from scipy.stats import binomtest
from sklearn.feature_extraction.text import TfidfVectorizer

from hub_release.artifacts.classifiers import ClassifierRecord
from hub_release.predict.documents import Document, Paragraph
from hub_release.predict.findings import label_shares, load_findings
from hub_release.predict.questions import RERANKER
from hub_release.predict.ranking import load_ranker
from hub_release.predict.shares import Estimator
from hub_release.predict.targets import find_targets
from hub_release.tasks.kinds import TASK_KINDS

# Model-written. No threshold was chosen on them. Each is asked only of reports that lack its pattern.
ABSENT_TOPICS = {
    "Does the company sponsor professional sports teams?": "sponsor|sports",
    "What is the company's policy on whaling?": "whal",
    "Does the company invest in quantum computing?": "quantum",
    "How are employees' pensions funded?": "pension",
    "Has the company recalled any products?": "recall",
    "Does the company take part in deep-sea mining?": "deep.?sea|seabed",
    "Does the company fund solar geoengineering to cool the climate?": "geoengineering",
    "How does thawing permafrost affect the company's assets?": "permafrost",
    "Does the company restore peatlands to store carbon?": "peat",
    "Does the company use ammonia as a fuel to reduce emissions?": "ammonia",
}


def target_recall(coded):
    """The share of coded targets whose percentage and both years are found, and the rows for each text."""
    words, whole, rows = load_findings("climate").targets, [], []
    for text in coded.itertuples():
        found, _ = find_targets(Document([Paragraph(text.text)], row=1), words)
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


def targets(options):
    first, second = (
        pd.read_parquet(options.data / f"targets/net_zero_tracker{end}.parquet") for end in ("", "_second")
    )
    for name, rows in {
        "even rows, on which the rules were written": first[::2],
        "odd rows": first[1::2],
        "second set": second,
    }.items():
        whole, count = target_recall(rows)
        print(f"targets, {name}: {whole:.1%} whole, {count:.2f} rows; baseline {first_figures(rows):.1%}")


class PlainTfidf:
    def rank(self, questions, passages, language):
        terms = TfidfVectorizer(stop_words="english").fit(passages)
        for scores in (terms.transform(questions) @ terms.transform(passages).T).toarray():
            yield [(at, False) for at in np.argsort(-scores)[:10] if scores[at]]


def discounted(gains):
    return sum(gain / np.log2(rank + 2) for rank, gain in enumerate(gains))


def answers(options):
    """A query that gets "not found" scores 0. The settings were chosen on every other report."""
    folder = options.data / "questions/climretrieve"
    passages, queries = pd.read_parquet(folder / "passages.parquet"), pd.read_csv(folder / "queries.csv")
    judged = pd.read_csv(folder / "qrels.csv").set_index(["query_id", "passage_id"]).relevance
    rankers = {"plain TF-IDF": PlainTfidf()} | {
        name: load_ranker(name) for name in ("none", RERANKER, options.model) if name
    }
    for name, ranker in rankers.items():
        rows, silent = [], []
        for place, (report, asked) in enumerate(queries.groupby("report")):
            own = passages[passages.report == report]
            for query, ranking in zip(
                asked.query_id, ranker.rank(list(asked.question), list(own.text), "en"), strict=True
            ):
                gains = [judged.get((query, own.passage_id.iloc[at]), 0) for at, _ in ranking]
                rows.append(
                    (
                        place % 2,
                        discounted(gains) / discounted(judged[query].nlargest(10)),
                        any(gains[:5]),
                        not ranking,
                    )
                )
            if place % 4 == 1:
                absent = [
                    each
                    for each, words in ABSENT_TOPICS.items()
                    if not own.text.str.contains(words, case=False).any()
                ]
                silent += (not ranking for ranking in ranker.rank(absent, list(own.text), "en"))
        table = pd.DataFrame(rows, columns=["held_out", "ndcg", "in_five", "silent"])
        for part, own in (("all", table), ("held-out", table[table.held_out == 1])):
            print(
                f"answers, {name}, {len(own)} queries ({part}): nDCG@10 {own.ndcg.mean():.3f}, "
                f"a judged one in five {own.in_five.mean():.1%}, wrongly not found {own.silent.mean():.1%}"
            )
        print(
            f"answers, {name}: not found for {sum(silent)} of {len(silent)} questions on absent topics",
            flush=True,
        )


def heads_scored_on(records, rows):
    """Heads whose mistakes were measured on only these of their test rows."""
    heads = []
    for record in records:
        own = {key: [getattr(record.scored, key)[at] for at in rows] for key in ("gold", "predictions")}
        record = record.model_copy(update={"scored": record.scored.model_copy(update=own)})
        kind = TASK_KINDS[record.kind]
        heads.append(
            SimpleNamespace(
                name=record.task, kind=kind, labels=record.labels, only_if=record.only_if, record=record
            )
        )
    return heads


def coverage(records, share, factor, splits=100, documents=4, size=400):
    """How often our interval and Wilson's hold a document's true share, and our median width.

    Half of the test rows measure the mistakes. Documents are drawn from the other half, with `factor` times
    its share, or times its odds where that share would pass 90%.
    """
    random, trials = np.random.default_rng(0), []
    for _ in range(splits):
        measured, unseen = np.array_split(random.permutation(len(records[0].scored.gold)), 2)
        estimator, classes = Estimator(share, heads_scored_on(records, measured)), []
        for at in unseen:
            sides = (
                {each.task: getattr(each.scored, side)[at] for each in records}
                for side in ("gold", "predictions")
            )
            labels = (
                {
                    each.task: None if ids[each.task] is None else [each.labels[ids[each.task]]]
                    for each in records
                }
                for ids in sides
            )
            classes.append(tuple(map(estimator.class_of, labels)))
        true, predicted = np.array([pair for pair in classes if pair[0] is not None]).T

        def counted(rows, estimator=estimator):
            return estimator.finding(estimator.counts(Counter(rows.tolist())))

        usual = counted(true)
        wanted = factor * usual.count / usual.of
        odds = wanted / (1 - wanted) * (usual.of - usual.count) / usual.count if wanted < 0.9 else factor
        weights = np.where(true == true.max(), odds, 1)
        for rows in random.choice(len(true), (documents, size), p=weights / weights.sum()):
            truth, found = counted(true[rows]), counted(predicted[rows])
            value, wilson = (
                truth.count / truth.of,
                binomtest(found.count, found.of).proportion_ci(method="wilson"),
            )
            trials.append(
                (found.low <= value <= found.high, wilson.low <= value <= wilson.high, found.high - found.low)
            )
    held, held_by_wilson, widths = zip(*trials, strict=True)
    return fmean(held), fmean(held_by_wilson), np.median(widths)


def shares(options):
    records = ClassifierRecord.of(options.classifier).tasks
    wanted = {"commitments": ["yes"], "specificity": ["specific"], "sentiment": ["risk"], "tcfd": ["metrics"]}
    for share in (*load_findings("climate").shares, *label_shares(wanted)):
        results = (coverage(records, share, factor) for factor in (1 / 3, 1, 3))
        cells = "; ".join("{:.0%} (Wilson {:.0%}), {:.2f} wide".format(*each) for each in results)
        print(f"shares, {share.name}, at a third, the same and three times: {cells}", flush=True)


def cost(options):
    """Each run is a process of its own. The baseline only imports transformers' BERT."""

    def run(name, *arguments):
        started = time.perf_counter()
        process = subprocess.Popen(
            [sys.executable, *arguments], stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL
        )
        _, status, usage = os.wait4(process.pid, 0)
        assert status == 0
        seconds = f"{time.perf_counter() - started:.1f} s, {usage.ru_utime + usage.ru_stime:.1f} s of CPU"
        print(f"cost, {name}: {seconds}, {usage.ru_maxrss / 1e3:.0f} MB")

    with tempfile.TemporaryDirectory() as out:
        report = options.data / "reports/Costco_Climate_Action_Plan.pdf"
        predict = ["-m", "hub_release", "predict", options.classifier, report, "--out", out]
        run("baseline", "-c", "from transformers import AutoTokenizer, BertForSequenceClassification")
        run("labels and the usual questions", *predict)
        run("a new question", *predict, "--ask", "How are refrigerant emissions being reduced?")
        run("a new question, by words", *predict, "--ask", "How is fuel use reduced?", "--ask-model", "none")


def main():
    parts = {part.__name__: part for part in (targets, answers, shares, cost)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True)
    parser.add_argument("--classifier", type=Path, help="from `train`; shares and cost need it")
    parser.add_argument("--model", help="another --ask-model to compare with")
    parser.add_argument("--only", choices=parts)
    options = parser.parse_args()
    for name, part in parts.items():
        if options.only in (None, name):
            if part in (shares, cost) and not options.classifier:
                print(f"{name}: not run without --classifier")
            else:
                part(options)


if __name__ == "__main__":
    main()
