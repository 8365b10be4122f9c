"""`predict` against five stock pipelines, from PDF to report, and on ten times the documents.

python -m benchmarks.predict --data DIR [--classifier FOLDER]
"""

import argparse
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer, pipeline

from hub_release import train_classifier
from hub_release.classify.loading import Classifier
from hub_release.classify.sources import find_classifier
from hub_release.predict.inputs import read_file

ENCODER = "distilbert/distilroberta-base"
TIMED_PARAGRAPHS, MEMORY_PARAGRAPHS = 96, 40


def seconds(work):
    started = time.perf_counter()
    work()
    return time.perf_counter() - started


def labelling(classifier, texts):
    """Both sides are loaded and warmed up first. Each pipeline has its own copy of the encoder."""
    predictor, stock = Classifier(find_classifier(classifier)), 0.0
    list(predictor.label(texts[-16:]))
    ours = seconds(lambda: list(predictor.label(texts)))
    for head in predictor.heads:
        model = AutoModelForSequenceClassification.from_pretrained(ENCODER, num_labels=len(head.labels))
        pipe = pipeline(
            "text-classification", model.float(), tokenizer=AutoTokenizer.from_pretrained(ENCODER)
        )
        pipe(texts[-2:], truncation=True)
        stock += seconds(lambda: pipe(texts, batch_size=16, truncation=True))  # noqa: B023
    print(
        f"labelling {len(texts)} paragraphs, {torch.get_num_threads()} threads, {len(predictor.heads)} tasks:"
    )
    print(f"  stock {stock:.1f} s, ours {ours:.1f} s, {stock / ours:.1f}× the speed")


def whole_command(classifier, inputs, out):
    """The seconds and the peak memory, in MB, of a process of its own."""
    command = [sys.executable, "-m", "hub_release", "predict", classifier, inputs, "--out", out]
    started = time.perf_counter()
    _, status, usage = os.wait4(subprocess.Popen(command, stdout=subprocess.DEVNULL).pid, 0)
    assert status == 0
    return time.perf_counter() - started, usage.ru_maxrss / 1e3


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds benchmarks/ and corpus/reports/*.pdf")
    parser.add_argument("--classifier", type=Path, help=f"from `train {ENCODER}`; without it, one is trained")
    options = parser.parse_args()
    reports = options.data / "corpus/reports"
    files = list(map(read_file, sorted(reports.glob("*.pdf"))))
    texts = [each.text for file in files for each in next(file.parts)[0].body]
    with tempfile.TemporaryDirectory() as name:
        work = Path(name)
        if not (classifier := options.classifier):
            train_classifier(ENCODER, classifier := work / "classifier", data=options.data, yes=True)
        took, _ = whole_command(classifier, reports, work / "reports")
        pages = sum(file.facts.pages for file in files)
        print(f"from PDF to report: {pages} pages in {took:.0f} s, {pages / took * 60:.0f} a minute")
        peaks = []
        for count in (3, 30):
            (folder := work / f"in-{count}").mkdir()
            for number in range(count):
                own = [f"Report {number}.", *texts[number % 10 :: 10][:MEMORY_PARAGRAPHS]]
                (folder / f"{number}.txt").write_text("\n\n".join(own), encoding="utf-8")
            peaks.append(whole_command(classifier, folder, work / f"out-{count}")[1])
        print(
            f"peak memory: {peaks[0]:.0f} MB for 3 files, {peaks[1]:.0f} for 30, {peaks[1] / peaks[0]:.2f}×"
        )
        start = len(texts) // 4
        labelling(classifier, texts[start : start + TIMED_PARAGRAPHS])


if __name__ == "__main__":
    main()
