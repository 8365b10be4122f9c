"""What the demo's workers do for each request."""

import math
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from functools import cache, lru_cache
from pathlib import Path
from typing import Any

from hub_release.classify.loading import Answers, Classifier, load_classifier
from hub_release.classify.task_info import TaskInfo
from hub_release.core.errors import InputError
from hub_release.core.progress import stage
from hub_release.evaluation.on_demand import load_or_train
from hub_release.predict.command import predict_documents
from hub_release.predict.inputs import UnusableInput, read_file, why_skipped
from hub_release.predict.questions import all_questions
from hub_release.readers.documents.paragraphs import split_paragraphs
from hub_release.readers.documents.pdf import page_count
from hub_release.space.choices import ClassifierChoice, MaskChoice
from hub_release.space.worker import MODEL_FAILURE, RefusedInput, log_failure

USE_PREDICT = "For more, install hub-release and use its predict command."
_MAX_TEXT_MB = 5  # of a file that is no PDF, since it is read to be counted
_CHARACTERS_PER_PAGE = 3_000
_CLASSIFIERS_IN_MEMORY = 2
_SURE_OF_LANGUAGE = 0.999
_TOY = "This classifier is a toy: its labels mean nothing."


@dataclass(frozen=True)
class WrittenReport:
    """The outputs of `predict`, and what it skipped."""

    files: list[Path]
    warnings: list[str]


def label_text(choice: ClassifierChoice, data: Path | None, text: str) -> dict[str, Any]:
    """Label every paragraph of a pasted text, and say how good each task's labels are."""
    paragraphs = split_paragraphs(text)
    if not paragraphs:
        raise RefusedInput("Paste a text to label.")
    with stage("Loading the classifier", 0, 0.9):
        classifier = _load_choice(choice, data)
    with stage("Labelling", 0.9, 1):
        predictions = classifier.predict(paragraphs)
    language = next((task.language for task in classifier.tasks if task.language), None)
    return {
        "model": choice.name,
        "warnings": [_TOY] if classifier.is_toy else [],
        "tasks": {task.name: _describe_task(task) for task in classifier.tasks},
        "paragraphs": [
            _describe_paragraph(paragraph, answers, language)
            for paragraph, answers in zip(paragraphs, predictions, strict=True)
        ],
    }


def predict_uploads(
    choice: ClassifierChoice,
    data: Path | None,
    uploads: Mapping[str, Path],
    questions: Sequence[str],
    folder: Path,
) -> WrittenReport:
    """Run `predict` on the uploads, which are given by the names that the report shows."""
    inbox = folder / "in"
    inbox.mkdir(parents=True)
    paths = [Path(shutil.copyfile(upload, inbox / name)) for name, upload in uploads.items()]
    with stage("Counting the pages", 0, 0.05):
        _check_length(paths, choice.max_pages)
    try:
        parsed_questions = all_questions([line for line in questions if line.strip()], None)
    except InputError as error:
        raise RefusedInput(str(error)) from error
    with stage("Loading the classifier", 0.05, 0.5):
        _load_choice(choice, data)
    out = report_page(folder).parent
    try:
        with stage("Reading the documents", 0.5, 1):
            prediction = predict_documents(
                choice.model, [inbox], out, data=data, ask=parsed_questions, link_pages=False
            )
    except UnusableInput as error:
        raise RefusedInput(str(error)) from error
    warnings = [f"Skipped: {cause}" for cause in prediction.skipped.values()]
    return WrittenReport([out / name for name in prediction.files], warnings)


def report_page(folder: Path) -> Path:
    """Return the path of the report in a request's folder."""
    return folder / "out" / "report.html"


def fill_masks(choices: Sequence[MaskChoice], sentence: str) -> dict[str, Any]:
    """Ask each model for the missing word. One that fails does not hide the others."""
    with stage("Loading PyTorch", 0, 0):
        from hub_release.space.masks import fill_mask

    models = []
    for index, choice in enumerate(choices):
        words = []
        failure = None
        try:
            with stage(f"Asking {choice.name}", index, index + 1, len(choices)):
                words = fill_mask(choice.model, sentence)
        except RefusedInput as error:
            failure = str(error)
        except Exception as error:
            log_failure(error)
            failure = MODEL_FAILURE
        models.append({"name": choice.name, "words": words, "failure": failure})
    return {"models": models}


@lru_cache(maxsize=_CLASSIFIERS_IN_MEMORY)
def _load_choice(choice: ClassifierChoice, data: Path | None) -> Classifier:
    # A stored classifier that cannot be found is a failure. Training its encoder instead could take hours.
    return load_or_train(choice.model, data=data) if choice.needs_training else load_classifier(choice.model)


def _describe_task(task: TaskInfo) -> dict[str, Any]:
    classes = [scores for scores in task.record.classes if scores.rows] if task.record else []
    return {
        "title": task.title,
        "grade": task.grade,
        "score": task.record.score if task.record else None,
        "precision": {scores.label: scores.precision for scores in classes},
        "recall": {scores.label: scores.recall for scores in classes},
    }


def _describe_paragraph(text: str, answers: Answers, language: str | None) -> dict[str, Any]:
    warnings = []
    if language and _is_foreign(text, language):
        warnings.append(
            f"This seems not to be in the language that the classifier learnt ({language}), "
            "so its labels may mean nothing."
        )
    if any(answer.truncated for answer in answers.values()):
        warnings.append("The classifier read only the start of this paragraph.")
    return {
        "text": text,
        "warnings": warnings,
        "answers": {task: asdict(answer) for task, answer in answers.items()},
    }


def _is_foreign(text: str, language: str) -> bool:
    detected_language, confidence = _language_identifier().classify(text)
    return detected_language != language and confidence >= _SURE_OF_LANGUAGE


@cache
def _language_identifier() -> Any:
    from py3langid.langid import MODEL_FILE, LanguageIdentifier

    return LanguageIdentifier.from_model_file(MODEL_FILE, norm_probs=True)


def _check_length(paths: Sequence[Path], max_pages: int) -> None:
    pages = 0
    for path in paths:
        try:
            pages += _count_pages(path)
        except Exception as error:  # whatever a reader makes of an odd file, the visitor is told which
            raise RefusedInput(why_skipped(error, path.name, path)) from error
        if pages > max_pages:
            raise RefusedInput(
                f"With {path.name} there are {pages:,} pages, over this classifier's limit of {max_pages}. "
                f"{USE_PREDICT}"
            )


def _count_pages(path: Path) -> int:
    if path.suffix.lower() == ".pdf":
        return page_count(path)
    if path.stat().st_size > _MAX_TEXT_MB * 10**6:
        raise InputError(
            f"{path} is over the limit of {_MAX_TEXT_MB} MB for a file that is no PDF. {USE_PREDICT}"
        )
    [document] = next(read_file(path).parts)
    return math.ceil(sum(len(paragraph.text) for paragraph in document.paragraphs) / _CHARACTERS_PER_PAGE)
