"""The report as a step of a study."""

from collections.abc import Iterable, Sequence
from pathlib import Path

from hub_release.core.layout import Layout, StudyRecord
from hub_release.core.manifest import Manifest
from hub_release.core.results import Result
from hub_release.core.steps import Facts, Step


def report_step(layout: Layout, study: StudyRecord, needs: Sequence[Step]) -> Step:
    """`needs` are the study's evaluation steps, and any others whose weights the report reads."""

    def run(folder: Path) -> Facts:
        from hub_release.report.build import write_report

        results = evaluated(step.folder for step in needs if step.kind == "evaluate")
        outcome = write_report(layout, study, results, folder)
        return {"left_out": {name: why for name, why in outcome.items() if why}}

    settings = study.model_dump(mode="json", include={"name", "demo", "variants", "tasks", "protocol"})
    settings["corpora"] = [[name, corpus.kind] for name, corpus in study.corpora.items()]
    settings |= {"title": study.title, "limits": study.release.limits}
    return Step("report", version=1, folder=layout.report, run=run, settings=settings, needs=needs)


def evaluated(folders: Iterable[Path]) -> list[Result]:
    """What the steps in these folders made. Results of earlier settings lie beside it, and do not count."""
    return [
        Result.read(folder / name)
        for folder in folders
        for name in Manifest.of(folder).outputs
        if Path(name).match("*/*-*.json")
    ]
