"""From documents to findings: the work of `hub-release predict`."""

import math
import time
from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING

from hub_release.artifacts.models import resolve_model
from hub_release.classify.protocols import predict_defaults
from hub_release.classify.sources import find_classifier
from hub_release.core.errors import InputError
from hub_release.core.files import exclusive
from hub_release.core.progress import duration, say
from hub_release.encoder.model import Model
from hub_release.encoder.runtime import Runtime
from hub_release.predict.findings import Share, load_findings, why_unanswered
from hub_release.predict.inputs import named_files
from hub_release.predict.labelling import Labelling
from hub_release.predict.outputs import earlier_outputs, replace_outputs
from hub_release.predict.questions import all_questions
from hub_release.predict.record import Prediction
from hub_release.predict.store import open_store
from hub_release.predict.tables import Tables

if TYPE_CHECKING:
    from hub_release.classify.loading import Classifier

_LOCK, _STORE = ".predict.lock", ".predict.sqlite"
_EMBEDDED_TOKENS = 256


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
) -> Prediction:
    """Label each paragraph, and write the findings as report.html, report.xlsx and CSV tables.

    Args:
        model: An encoder, a folder of task heads or a sequence classifier, by its name, Hub id or folder.
        inputs: PDF, Word, HTML, XML and text files, tables, and folders. A broken file is named and skipped.
        out: The folder for the output. Files that were labelled into it before are not labelled again.
        data: A folder that holds `benchmarks/`, for a quick fit. Without it, tasks are downloaded.
        tasks: Only these tasks, by name or file.
        protocol: Fit new heads under this probe protocol.
        text_column: The column of a table that holds the text, if it is not obvious.
        trust_remote_code: Run code that comes with the model.
        runtime: Device, precision and memory settings.
        ask: Questions, for each of which every document's best passages are found.
        questions: A file of more questions, one on each line.
        ask_model: An embedding model that helps to rank the passages.
        findings: A YAML file that declares the shares and the targets to report.
        max_pages: Skip a PDF that has more pages.
    """
    if not inputs or isinstance(inputs, str | Path):
        raise InputError("Give a list of one or more files or folders to label.")
    out, asked = Path(out), all_questions(ask, questions)
    if ask_model and not asked:
        raise InputError("--ask-model goes with --ask or --questions.")
    ours = earlier_outputs(out, writes_answers=bool(asked))
    ignored = [
        path.resolve() for path in (*(out / name for name in ours), *map(Path, filter(None, [questions])))
    ]
    files = named_files([Path(path) for path in inputs], ignored)
    declared = load_findings(findings or predict_defaults().findings)
    labeller = find_classifier(
        model, None if data is None else Path(data), tasks, protocol, trust_remote_code, runtime
    )
    embedder = Model(resolve_model(ask_model), runtime, trust_remote_code) if ask_model else None

    @cache
    def loaded() -> "tuple[Classifier, list[Share]]":
        from hub_release.classify.loading import Classifier  # only now, so that a mistake is reported at once

        predictor = Classifier(labeller)
        return predictor, _answerable(declared.shares, predictor, findings)

    started, refusal = (
        time.monotonic(),
        f"Another run is writing {out}. Wait for it, or choose another --out.",
    )
    with exclusive(out / _LOCK, refusal), open_store(out / _STORE) as store:
        labelling = Labelling(
            store, lambda: loaded()[0], labeller.identity, text_column, max_pages or math.inf
        )
        labelling.run(files)
        predictor, shares = loaded()
        tables = Tables(labelling, predictor.heads, shares, declared.targets, asked)
        if embedder:
            from hub_release.encoder.classifier import Features

            tables.embeddings = Features.embeddings(embedder, _EMBEDDED_TOKENS)
        record = replace_outputs(out, ours, tables, predictor)
        store.keep_only([file.key for file in labelling.files])
    say(f"That took {duration(time.monotonic() - started)}.")
    return record


def _answerable(shares: Sequence[Share], predictor: "Classifier", file: str | Path | None) -> list[Share]:
    """The default shares are left out where the model lacks their tasks. A user's own are then an error."""
    labels = {head.name: head.labels for head in predictor.heads}
    for share in shares if file else ():
        if cause := why_unanswered(share, labels):
            raise InputError(f"{file}: {predictor.name} cannot give the share '{share.name}': {cause}")
    return [share for share in shares if not why_unanswered(share, labels)]
