"""Measures `predict`: its speed against ONNX Runtime and stock pipelines, its start-up, and its memory.

python -m benchmarks.predict --data DIR [--classifier FOLDER] [--only labelling|commands]
"""

import argparse
import shutil
import subprocess
import sys
import tempfile
import time
from functools import partial
from itertools import chain
from pathlib import Path
from typing import NamedTuple

import numpy as np
import torch
from transformers import AutoModelForSequenceClassification, AutoTokenizer, pipeline

from hub_release import Runtime, export_classifier, load_classifier, train_classifier
from hub_release.artifacts.models import EXPORT
from hub_release.encoder.hardware import has_fast_bf16
from hub_release.encoder.onnx_engine import onnxruntime  # with its telemetry off
from hub_release.predict.inputs import read_file

ENCODER = "distilbert/distilroberta-base"
TIMED_PARAGRAPHS = 96
ROUNDS = 4
PAGE_WORDS = 500
PARAGRAPHS_PER_FILE = 40  # in the files on which memory is measured
ONE_AT_A_TIME = "ONNX Runtime int8, one text a call"
SORTED_BATCHES = "ONNX Runtime int8, sorted batches of 16"
PIPELINES = "stock pipelines (one is timed, and counted once for each task)"
DISTINCT_FILES = 10  # further files repeat the paragraphs of these
# Runs a command, and prints its CPU seconds and peak KiB. Linux starts a child's peak at that of its parent,
# so the parent must be this small process, and not the benchmark.
LAUNCHER = """
import resource, subprocess, sys
subprocess.run(sys.argv[1:], stdout=subprocess.DEVNULL, check=True)
usage = resource.getrusage(resource.RUSAGE_CHILDREN)
print(usage.ru_utime + usage.ru_stime, usage.ru_maxrss)
"""


class Usage(NamedTuple):
    """What one process took."""

    seconds: float
    cpu_seconds: float
    peak_mb: float


def build_int8_baseline(classifier, work):
    """Return a function that runs texts through a stock ONNX export in int8, on as many threads as ours."""
    from onnxruntime.quantization import quantize_dynamic

    model = AutoModelForSequenceClassification.from_pretrained(classifier, attn_implementation="eager")
    tokenizer = AutoTokenizer.from_pretrained(classifier)
    input_names = ["input_ids", "attention_mask"]
    sample = tokenizer(["A text.", "A longer text than that."], padding=True, return_tensors="pt")
    torch.onnx.export(
        model,
        tuple(sample[name] for name in input_names),
        work / "plain.onnx",
        input_names=input_names,
        dynamic_axes={name: {0: "batch", 1: "tokens"} for name in input_names},
        dynamo=False,
    )
    quantize_dynamic(work / "plain.onnx", work / "plain-int8.onnx", per_channel=True, reduce_range=True)
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = torch.get_num_threads()
    session = onnxruntime.InferenceSession(work / "plain-int8.onnx", options)

    def label(texts, batch_size):
        texts = sorted(texts, key=len)
        for start in range(0, len(texts), batch_size):
            batch = tokenizer(
                texts[start : start + batch_size], padding=True, truncation=True, return_tensors="np"
            )
            session.run(None, {name: batch[name] for name in input_names})

    return label


def read_clocks():
    """Return the wall time and this process's CPU time."""
    return np.array([time.perf_counter(), time.process_time()])


def time_in_turns(labellers, texts):
    """Return each function's wall and CPU seconds. After a warm-up, they take turns on parts of `texts`."""
    for label in labellers.values():
        label(texts[:2])
    seconds = {name: np.zeros(2) for name in labellers}
    for turn in range(ROUNDS):
        for name, label in labellers.items():
            started = read_clocks()
            label(texts[turn::ROUNDS])
            seconds[name] += read_clocks() - started
    return seconds


def measure_labelling(classifier, texts, work):
    """Print the speed of labelling beside the baselines, and how many labels the export changes."""
    with_export = load_classifier(classifier, runtime=Runtime(device="cpu"))
    int8_baseline = build_int8_baseline(classifier, work)
    stock_pipeline = pipeline("text-classification", str(classifier), device="cpu")
    weights_only = shutil.copytree(classifier, work / "weights-only", ignore=shutil.ignore_patterns("onnx"))
    without_export = load_classifier(weights_only, runtime=Runtime(device="cpu"))
    labellers = {
        ONE_AT_A_TIME: partial(int8_baseline, batch_size=1),
        SORTED_BATCHES: partial(int8_baseline, batch_size=16),
        PIPELINES: partial(stock_pipeline, batch_size=16, truncation=True),
        "predict without an export": without_export.predict,
        "predict with an export": with_export.predict,
    }
    seconds = time_in_turns(labellers, texts)
    seconds[PIPELINES] *= len(with_export.tasks)  # one pipeline was timed, and each task would need its own

    bf16 = "with" if has_fast_bf16(torch.device("cpu")) else "without"
    print(f"{len(texts)} paragraphs, {torch.get_num_threads()} threads, {bf16} bf16.", *with_export.notes)
    baseline_wall, baseline_cpu = np.minimum(seconds[ONE_AT_A_TIME], seconds[SORTED_BATCHES])
    for name, (wall, cpu) in seconds.items():
        print(
            f"  {name}: {wall:.1f} s, {baseline_wall / wall:.2f}× the faster baseline; "
            f"by CPU time {baseline_cpu / cpu:.2f}×"
        )

    in_fp32 = load_classifier(weights_only, runtime=Runtime(device="cpu", precision="fp32"))
    agrees = [
        task in answers and answers[task].labels == fp32_answer.labels
        for answers, fp32_answers in zip(with_export.predict(texts), in_fp32.predict(texts), strict=True)
        for task, fp32_answer in fp32_answers.items()
    ]
    print(f"  {np.mean(agrees):.1%} of {len(agrees)} labels equal those of fp32")


def run_predict(classifier, inputs, out):
    """Run the command in a process of its own, and return what that took."""
    command = [sys.executable, "-m", "hub_release", "predict", classifier, inputs, "--out", out]
    started = time.perf_counter()
    cpu_seconds, peak_kibibytes = subprocess.check_output([sys.executable, "-c", LAUNCHER, *command]).split()
    return Usage(
        seconds=time.perf_counter() - started,
        cpu_seconds=float(cpu_seconds),
        peak_mb=int(peak_kibibytes) * 1024 / 1e6,
    )


def measure_commands(classifier, reports, pages, texts, work):
    """Print the time for one page and for the reports, and how memory grows with the number of files."""
    running_word_count = np.cumsum([len(text.split()) for text in texts])
    one_page = texts[: np.searchsorted(running_word_count, PAGE_WORDS)]
    (work / "page.txt").write_text("\n\n".join(one_page), encoding="utf-8")
    usage = run_predict(classifier, work / "page.txt", work / "page")
    print(f"one page from a cold start: {usage.seconds:.1f} s, and {usage.cpu_seconds:.1f} s of CPU")
    seconds = run_predict(classifier, reports, work / "reports").seconds
    print(f"from PDF to report: {pages} pages in {seconds:.0f} s, {pages / seconds * 60:.0f} a minute")
    few_mb = measure_peak_memory(classifier, texts, 3, work)
    many_mb = measure_peak_memory(classifier, texts, 30, work)
    print(f"peak memory: {few_mb:.0f} MB for 3 files, {many_mb:.0f} for 30, {many_mb / few_mb:.2f}×")


def measure_peak_memory(classifier, texts, file_count, work):
    """Return the command's peak memory in MB on `file_count` text files."""
    folder = work / f"in-{file_count}"
    folder.mkdir()
    for number in range(file_count):
        sample = texts[number % DISTINCT_FILES :: DISTINCT_FILES][:PARAGRAPHS_PER_FILE]
        # The first line differs, so that no file's labels come from the cache.
        paragraphs = [f"Report {number}.", *sample]
        (folder / f"{number}.txt").write_text("\n\n".join(paragraphs), encoding="utf-8")
    return run_predict(classifier, folder, work / f"out-{file_count}").peak_mb


def main():
    """Train and export a classifier where needed, and run both parts, or the part that --only names."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--data", type=Path, required=True, help="holds benchmarks/ and corpus/reports/*.pdf")
    parser.add_argument("--classifier", type=Path, help=f"from `train {ENCODER}`; without it, one is trained")
    parser.add_argument("--only", choices=["labelling", "commands"])
    options = parser.parse_args()
    reports = options.data / "corpus/reports"
    files = list(map(read_file, sorted(reports.glob("*.pdf"))))
    documents = [document for file in files for document in chain(*file.parts)]
    texts = [paragraph.text for document in documents for paragraph in document.body]
    with tempfile.TemporaryDirectory() as folder:
        work = Path(folder)
        classifier = work / "classifier"
        if options.classifier:
            shutil.copytree(options.classifier, classifier)
        else:
            train_classifier(ENCODER, classifier, data=options.data, yes=True)
        if not (classifier / EXPORT).is_file():
            export_classifier(classifier, data=options.data)
        if options.only != "labelling":
            measure_commands(classifier, reports, sum(file.facts.pages for file in files), texts, work)
        if options.only != "commands":
            start = len(texts) // 4  # past the first report's opening pages
            measure_labelling(classifier, texts[start : start + TIMED_PARAGRAPHS], work)


if __name__ == "__main__":
    main()
