"""From documents to findings: the work of `hub-release predict`."""

import math
import time
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from hub_release.classify.loading import Classifier
from hub_release.classify.protocols import predict_defaults
from hub_release.classify.sources import find_classifier
from hub_release.core.errors import InputError
from hub_release.core.files import exclusive
from hub_release.core.progress import duration, say, stage
from hub_release.encoder.runtime import Runtime
from hub_release.predict.analysis import Analysis
from hub_release.predict.findings import FindingsFile, load_findings, why_unanswered
from hub_release.predict.inputs import named_files
from hub_release.predict.labelling import PredictionRun
from hub_release.predict.outputs import earlier_outputs, is_output, write_outputs
from hub_release.predict.questions import Answerer, all_questions
from hub_release.predict.record import Prediction
from hub_release.predict.store import open_store
from hub_release.predict.trust import bundled_task
from hub_release.tasks.sources import data_folder

_LOCK, _STORE = ".predict.lock", ".predict.sqlite"


def predict_documents(
    model: str | Path,
    inputs: Sequence[str | Path],
    out: str | Path,
    *,
    data: str | Path | None = None,
    tasks: Sequence[str | Path] = (),
    protocol: str | Path | None = None,
    text_column: str | None = None,
    trust_remote_code: bool = False,
    runtime: Runtime | None = None,
    ask: Sequence[str] = (),
    questions: str | Path | None = None,
    ask_model: str | Path | None = None,
    findings: str | Path | None = None,
    max_pages: int | None = None,
    link_pages: bool = True,
) -> Prediction:
    """Label each paragraph, and write the findings as report.html, report.xlsx and CSV tables.

    Args:
        model: An encoder, a folder of task heads or a sequence classifier, by its name, Hub id or folder.
        inputs: PDF, Word, HTML, XML and text files, tables, and folders. A broken file is named and skipped.
        out: The folder for the output. Files that were labelled into it before are not labelled again.
        data: A folder that holds `benchmarks/`, for a linear probe. Without it, tasks are downloaded.
        tasks: Only these tasks, by name or file.
        protocol: Fit new heads under this probe protocol.
        text_column: The column of a table that holds the text, if it is not obvious.
        trust_remote_code: Run code that comes with the model.
        runtime: Device, precision and memory settings.
        ask: Questions to put to every document, in place of the findings file's usual ones.
        questions: A file of more questions, one on each line.
        ask_model: Another reranker than the default, an embedding model, or "none" to rank by words alone.
        findings: A YAML file that declares the shares, questions and targets to report.
        max_pages: Skip a PDF that has more pages.
        link_pages: Link the report's page numbers to the PDFs, by their paths from `out`.
    """
    if not inputs or isinstance(inputs, str | Path):
        raise InputError("Give a list of one or more files or folders to label.")
    out, listed = Path(out).expanduser(), Path(questions).expanduser() if questions else None
    asked = all_questions(ask, listed)
    ours = earlier_outputs(out, writes_answers=bool(asked))
    files = named_files(
        [Path(each).expanduser() for each in inputs],
        lambda path: is_output(path) or bool(listed and path.resolve() == listed.resolve()),
    )
    declared = load_findings(findings or predict_defaults().findings)
    with stage("Fetching the model", 0, 0.05):
        source = find_classifier(model, data_folder(data), tasks, protocol, trust_remote_code, runtime)
    answerer = Answerer(ask_model, runtime, trust_remote_code)

    @cache
    def loaded() -> tuple[Classifier, FindingsFile]:
        probes = ", and fitting its linear probes, which takes minutes the first time"
        with stage(f"Loading the model{probes if source.probe_runs else ''}", 0, 0):
            classifier = Classifier(source)
        return classifier, _applicable(declared, classifier, findings)

    started = time.monotonic()
    refusal = f"Another run is writing {out}. Wait for it, or choose another --out."
    with exclusive(out / _LOCK, refusal), open_store(out / _STORE) as store:
        labelling = PredictionRun(
            store, lambda: loaded()[0], source.identity, text_column, max_pages or math.inf
        )
        with stage("Reading the documents", 0.05, 0.7):
            labelling.run(files)
        classifier, applicable = loaded()
        analysis = Analysis(labelling, classifier.heads, applicable, asked, answerer)
        with stage("Searching the documents", 0.7, 0.95):
            _ = analysis.results  # computed here, so that its progress falls in this stage
        with stage("Writing the report", 0.95, 1):
            record = write_outputs(out, ours, analysis, classifier, link_pages)
        store.keep_only([file.key for file in labelling.files])
    say(f"That took {duration(time.monotonic() - started)}.")
    return record


def _applicable(declared: FindingsFile, classifier: Classifier, file: str | Path | None) -> FindingsFile:
    """The findings file without the shares whose tasks the model lacks. In a user's file, one is an error.

    A classifier of another domain gets nothing from the default file, unless the user names it.
    """
    labels, default = {head.name: head.labels for head in classifier.heads}, predict_defaults().findings
    for share in declared.shares if file and file != default else ():
        if cause := why_unanswered(share, labels):
            raise InputError(f"{file}: {classifier.name} cannot give the share '{share.name}': {cause}")
    shares = [share for share in declared.shares if not why_unanswered(share, labels)]
    if file or shares or any(map(bundled_task, classifier.heads)):
        return declared.model_copy(update={"shares": shares})
    classifier.notes.append(
        f"Its labels are not those of '{default}'. For targets, add --findings {default}."
    )
    return FindingsFile()
