"""The work of `hub-release predict`: reads documents, labels them, searches them, and writes the report."""

import math
import tempfile
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from hub_release.classify.loading import Classifier
from hub_release.classify.protocols import predict_defaults
from hub_release.core.errors import InputError
from hub_release.core.files import file_lock
from hub_release.core.progress import stage
from hub_release.encoder.runtime import Runtime
from hub_release.evaluation.on_demand import load_or_train
from hub_release.predict.analysis import analyse_files
from hub_release.predict.cache import OutputCache
from hub_release.predict.findings import FindingsFile, ShareCounter, load_findings, why_not_countable
from hub_release.predict.inputs import name_files, read_file
from hub_release.predict.labelling import label_files
from hub_release.predict.outputs import check_output_folder, is_output, make_record, write_outputs
from hub_release.predict.questions import PassageSearch, all_questions
from hub_release.predict.record import PredictRecord


def predict_documents(  # noqa: PLR0913
    model: str | Path,
    inputs: Sequence[str | Path],
    out: str | Path,
    *,
    data: str | Path | None = None,
    tasks: Sequence[str | Path] = (),
    yes: bool = False,
    text_column: str | None = None,
    trust_remote_code: bool = False,
    runtime: Runtime | None = None,
    ask: Sequence[str] = (),
    questions: str | Path | None = None,
    ask_model: str | Path | None = None,
    findings: str | Path | None = None,
    max_pages: int | None = None,
    link_pages: bool = True,
) -> PredictRecord:
    """Label each paragraph, and write the findings as report.html, report.xlsx and CSV tables.

    Args:
        model: A classifier or a folder of them, by its name, Hub id or folder. An encoder is trained once.
        inputs: PDF, Word, HTML, XML and text files, tables, and folders. A broken file is named and skipped.
        out: The folder for the output. Texts that were labelled into it before are not labelled again.
        data: A folder that holds `benchmarks/`, to train an encoder. Without it, tasks are downloaded.
        tasks: Only these tasks, by name or file.
        yes: Go ahead with training that is estimated at over an hour, which otherwise raises InputError.
        text_column: The column of a table that holds the text, if it is not obvious.
        trust_remote_code: Run code that comes with the model.
        runtime: Device, precision and memory settings.
        ask: Questions to put to every document, besides the findings file's usual ones.
        questions: A file of more questions, one on each line.
        ask_model: Another reranker than the default, an embedding model, or "none" to rank by words alone.
        findings: A YAML file that declares the shares, questions and targets to report.
        max_pages: Skip a PDF that has more pages.
        link_pages: Link the report's page numbers to the PDFs that lie in or beside `out`.
    """
    if not inputs or isinstance(inputs, str | Path):
        raise InputError("Give a list of one or more files or folders to label.")
    out = Path(out).expanduser()
    questions_file = Path(questions).expanduser().resolve() if questions else None
    user_questions = all_questions(ask, questions_file)
    earlier_outputs = check_output_folder(out, writes_answers=bool(user_questions))
    paths = name_files(
        [Path(path).expanduser() for path in inputs],
        is_ignored=lambda path: is_output(path) or path.resolve() == questions_file,
    )
    settings = load_findings(findings or predict_defaults().findings)
    cache = OutputCache(out / ".predict-cache")
    search = PassageSearch(cache, ask_model, runtime, trust_remote_code)

    with stage("Fetching the model", 0, 0.05):
        classifier = load_or_train(
            model, tasks=tasks, data=data, yes=yes, trust_remote_code=trust_remote_code, runtime=runtime
        )
    settings, notes = _adapt_to_classifier(settings, classifier, user_file=findings)
    counter = ShareCounter(settings.shares, classifier.tasks)

    if_locked = f"Another run is writing {out}. Wait for it, or choose another --out."
    # The temporary file has no name, so that no text stays behind even if the run is killed.
    with file_lock(out / ".predict.lock", if_locked), tempfile.TemporaryFile(dir=out) as spool:
        read = partial(read_file, text_column=text_column, max_pages=max_pages or math.inf)
        with stage("Reading the documents", 0.05, 0.7):
            files, skipped = label_files(paths, read, classifier, cache, spool)
        with stage("Searching the documents", 0.7, 0.95):
            analysis = analyse_files(files, settings, counter, search, user_questions)
        with stage("Writing the report", 0.95, 1):
            record = make_record(analysis, classifier, skipped, notes + search.notes)
            write_outputs(out, earlier_outputs, analysis, record, link_pages)
        cache.delete_unused()
    return record


def _adapt_to_classifier(
    settings: FindingsFile, classifier: Classifier, user_file: str | Path | None
) -> tuple[FindingsFile, list[str]]:
    """Return the part of the findings file that applies to the classifier, and any note on what does not.

    A share whose labels the classifier lacks is left out of the default file, and is an error in any other.
    A classifier of another domain gets nothing from the default file, unless the user names that file.
    """
    default_file = predict_defaults().findings
    shares = []
    for share in settings.shares:
        cause = why_not_countable(share, classifier.tasks)
        if not cause:
            shares.append(share)
        elif user_file and user_file != default_file:
            raise InputError(f"{user_file}: {classifier.name} cannot give the share '{share.name}': {cause}")
    if user_file or shares or any(task.is_bundled for task in classifier.tasks):
        return settings.model_copy(update={"shares": shares}), []
    return FindingsFile(), [
        f"The classifier has none of the tasks of the findings file '{default_file}', so that file is not "
        f"used. For its targets and questions, add --findings {default_file}."
    ]
