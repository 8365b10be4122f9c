"""The report as a step of a study."""

from collections.abc import Sequence
from pathlib import Path

from hub_release.artifacts.layout import Layout
from hub_release.artifacts.results import read_step_results
from hub_release.artifacts.study import StudyRecord
from hub_release.artifacts.verdicts import verdicts_in
from hub_release.core.steps import Facts, Step


def report_step(layout: Layout, study: StudyRecord, needs: Sequence[Step]) -> Step:
    """Make the step that writes a study's report from `needs`, its evaluation and verdict steps."""

    # `build` imports matplotlib, which planning a study should not wait for.
    def run(folder: Path) -> Facts:
        from hub_release.analysis.build import write_report

        results = read_step_results(step.folder for step in needs if step.kind == "evaluate")
        verdicts = verdicts_in(step.folder for step in needs if step.kind == "verdict")
        outcome = write_report(layout, study, results, verdicts, folder)
        return {"left_out": {name: reason for name, reason in outcome.items() if reason}}

    def list_files() -> list[str]:
        from hub_release.analysis.build import report_files

        return report_files(layout.report)

    settings = {
        **study.identity(include={"name", "base", "demo", "variants", "tasks", "protocol"}),
        "questions": [question.identity() for question in study.questions_or_default],
        "corpora": [[name, corpus.kind] for name, corpus in study.corpora.items()],
        "title": study.title,
        "limits": study.release.limits,
    }
    return Step(
        name="report",
        version=9,
        folder=layout.report,
        run=run,
        settings=settings,
        needs=needs,
        recorded_elsewhere=list_files,
    )
