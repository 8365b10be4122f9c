"""Writes a report: each exhibit as Markdown, CSV and LaTeX with its pictures, and a page that shows them."""

import re
import tempfile
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from hub_release.analysis import exhibits
from hub_release.analysis.claims import questions_with_answers, study_claims
from hub_release.analysis.exhibits import Exhibit, LeftOut
from hub_release.analysis.render import bullet_list, latex_table, markdown_table
from hub_release.analysis.scores import Ranking, baselines_for, build_rankings, protocol_first
from hub_release.analysis.tables import ranking_table, reported_table
from hub_release.analysis.task_vectors import task_vectors_exhibit
from hub_release.analysis.verdicts import losses_table
from hub_release.artifacts.layout import Layout
from hub_release.artifacts.markdown import escape
from hub_release.artifacts.registry import load_reported
from hub_release.artifacts.results import Result, load_results
from hub_release.artifacts.spreadsheet import write_csv
from hub_release.artifacts.study import StudyRecord
from hub_release.artifacts.verdicts import Claims, Verdict, verdicts_in
from hub_release.core.errors import InputError
from hub_release.core.files import write_atomically
from hub_release.core.outputs import names_under, refuse_foreign, replace_outputs

INDEX = "README.md"
_FILE_LIST = "<!-- hub-release report, format 2: {} -->"  # the page's first line
# Format 1 listed no files.
_FORMAT_1_MARK = "<!-- hub-release report, format 1 -->"
_FORMAT_1_FILES = re.compile(
    r"(table-(2|3|4|10)|scores(-\d+)?|verdicts|reported)\.(md|csv|tex)|figure-[23]\.(md|csv|tex|png|pdf)"
)
# In the paper's own study, these exhibits have the paper's numbers in place of their names.
_PAPER_NUMBERS = {
    "joint-training": "table-2",
    "added-corpus": "table-3",
    "merges": "table-4",
    "merges-by-phase": "table-10",
    "dropped-corpus": "figure-2",
    "task-vectors": "figure-3",
}
# Any other exhibit's heading is its name.
_HEADINGS = {
    "added-corpus": "Adding a corpus, task by task",
    "dropped-corpus": "Dropping a corpus, task by task",
    "verdicts": "Loss on held-out text",
}
_NOT_ON_PAGE = ("joint-training", "merges", "merges-by-phase")  # they only regroup the rows of `scores`


def report_folder(folder: Path) -> dict[str, str | None]:
    """Write `folder/report` from the --out of `run`, `evaluate` or `train`.

    Returns:
        For each exhibit's name, None if it was written, and otherwise why it was left out.
    """
    layout = Layout(folder)
    results = load_results(folder)
    study = layout.study() if layout.study_file.is_file() else None
    verdicts = verdicts_in(map(layout.verdict, study.variants)) if study else []
    if not (results or verdicts):
        raise InputError(f"{folder} holds no results. Give the --out of `run`, `evaluate` or `train`.")
    old_files = report_files(layout.report)
    refuse_foreign(layout.report, old_files, [INDEX])
    try:
        with tempfile.TemporaryDirectory(prefix=".report", dir=layout.root) as scratch:
            new_report = Path(scratch, "new")
            outcome = write_report(layout, study, results, verdicts, new_report)
            replace_outputs(new_report, layout.report, old_files, INDEX)
        return outcome
    except (PermissionError, NotADirectoryError, FileExistsError) as error:
        raise InputError(
            f"{layout.report} cannot be written: {error.strerror}. Copy {folder}, and report on the copy."
        ) from error


def report_files(folder: Path) -> list[str]:
    """List the files that belong to the report in `folder`. Any others there are the user's."""
    page = (folder / INDEX).read_text("utf-8", "replace") if (folder / INDEX).is_file() else ""
    if file_list := re.search(_FILE_LIST.format("(.*?)"), page):
        return [INDEX, *file_list[1].split()]
    if _FORMAT_1_MARK in page:
        return [INDEX, *(file.name for file in folder.iterdir() if _FORMAT_1_FILES.fullmatch(file.name))]
    return []


def write_report(
    layout: Layout,
    study: StudyRecord | None,
    results: Sequence[Result],
    verdicts: Sequence[Verdict],
    out: Path,
) -> dict[str, str | None]:
    """Write a report into the empty folder `out`, and return its outcome as `report_folder` does."""
    rankings = build_rankings([*results, *baselines_for(results, layout.root)], study.tasks if study else ())
    if study:
        rankings = protocol_first(rankings, study.protocol)
    design = study or _released_design(results)
    claims = study_claims(design, rankings[0], layout) if rankings else None
    builders = _exhibit_builders(layout, design, rankings, claims)
    if study and any(verdict.losses for verdict in verdicts):
        builders["verdicts"] = partial(Exhibit, losses_table(verdicts, study.demo))
    is_paper = study is not None and load_reported().is_about(study)
    if is_paper:
        builders = {_PAPER_NUMBERS.get(name, name): build for name, build in builders.items()}
        builders["reported"] = partial(Exhibit, reported_table(load_reported()))

    written = {}
    left_out = {}
    for name, build in builders.items():
        try:
            written[name] = build()
        except LeftOut as reason:
            if is_paper:  # no other study is expected to have all of the paper's exhibits
                left_out[name] = str(reason)
        else:
            _write_exhibit(out, name, written[name])

    file_list = _FILE_LIST.format(" ".join(sorted(names_under(out))))
    paragraphs = [file_list, *_opening(study, claims), *_sections(written, left_out)]
    write_atomically(out / INDEX, "\n\n".join(paragraphs) + "\n")
    return {**dict.fromkeys(written), **left_out}


def _released_design(results: Sequence[Result]) -> StudyRecord:
    """Return the paper's design, for results outside a study, where a variant means the released checkpoint.

    A local folder that happens to have a variant's name is not that variant.
    """
    study = load_reported().study
    local_models = {result.model for result in results if not result.source}
    variants = {name: variant for name, variant in study.variants.items() if name not in local_models}
    return study.model_copy(update={"variants": variants})


def _exhibit_builders(
    layout: Layout, design: StudyRecord, rankings: Sequence[Ranking], claims: Claims | None
) -> dict[str, Callable[[], Exhibit]]:
    """Map each exhibit's name to a function that makes it or raises `LeftOut`, in the order of the page."""
    task_vectors = partial(task_vectors_exhibit, design, layout)
    if not rankings:
        return {"task-vectors": task_vectors}
    scores = {
        "scores" if number == 1 else f"scores-{number}": partial(Exhibit, ranking_table(ranking))
        for number, ranking in enumerate(rankings, 1)
    }
    return {
        "claims": partial(exhibits.claims_exhibit, claims),
        "task-vectors": task_vectors,
        **scores,
        "joint-training": partial(exhibits.joint_training, design, rankings[0]),
        "added-corpus": partial(exhibits.added_corpus, design, rankings[0]),
        "merges": partial(exhibits.merges, design, rankings[0]),
        "merges-by-phase": partial(exhibits.merges_by_phase, design, rankings[0], layout),
        "dropped-corpus": partial(exhibits.dropped_corpus, design, rankings[0], layout),
    }


def _write_exhibit(out: Path, name: str, exhibit: Exhibit) -> None:
    table = exhibit.table
    write_atomically(out / f"{name}.md", markdown_table(table))
    write_atomically(out / f"{name}.tex", latex_table(table))
    rows = [list(record.values()) for record in table.records]
    write_csv(out / f"{name}.csv", list(table.records[0]), rows)
    for suffix, picture in exhibit.pictures.items():
        write_atomically(out / f"{name}.{suffix}", picture)
    for file_name, record in exhibit.stored.items():
        record.write(out / file_name)


def _opening(study: StudyRecord | None, claims: Claims | None) -> list[str]:
    """Return the page's first paragraphs: the study's scale, its limits, and its questions with answers."""
    paragraphs = [f"# {escape(study.title if study else 'Report')}"]
    if claims:
        paragraphs.append(escape(f"{claims.scale} {claims.basis}."))
    if study and study.release.limits:
        paragraphs.append(bullet_list(study.release.limits))
    if claims and claims.questions:
        paragraphs += ["## Questions", bullet_list(questions_with_answers(claims))]
    return paragraphs


def _sections(written: Mapping[str, Exhibit], left_out: Mapping[str, str]) -> list[str]:
    """Return the rest of the page's paragraphs: the exhibits, and why any is missing."""
    paragraphs = []
    for name, exhibit in written.items():
        if name in _NOT_ON_PAGE:
            continue
        paragraphs.append(f"## {_heading(name)}")
        if exhibit.pictures:
            paragraphs.append(f"![{_heading(name)}]({name}.png)")
        paragraphs.append(markdown_table(exhibit.table).rstrip())
    if left_out:
        reasons = [f"{_heading(name)}: {reason}." for name, reason in left_out.items()]
        paragraphs += ["## Left out", bullet_list(reasons)]
    return paragraphs


def _heading(name: str) -> str:
    return _HEADINGS.get(name, name.replace("-", " ").capitalize())
