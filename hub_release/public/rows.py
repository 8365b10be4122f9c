"""The test rows of a result that is sent: as they are for a public task, and anonymous for a private one."""

from collections import defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

from hub_release.artifacts.results import Result
from hub_release.tasks.kinds import Labels

_ROW_DETAILS = ("examples", "fold_of_row", "row_numbers", "confidence")
# Rows with the same text share an example's number. New numbers start above those of any public task.
_FIRST_EXAMPLE = 1_000_000_000


class Rows(NamedTuple):
    """The parts of a result that describe its classes and its test rows."""

    labels: list[str]
    gold: Labels
    predictions: Labels
    details: dict[str, Any]  # those that have a value for each row


def original_rows(result: Result) -> Rows:
    """Return a result's rows as they are."""
    details = {key: detail for key, detail in result.details.items() if key in _ROW_DETAILS}
    return Rows(result.labels, result.gold, result.predictions, details)


def anonymous_rows(results: Sequence[Result]) -> list[Rows]:
    """Give the classes numbers and sort the rows by class, so that no label can be matched to a table's row.

    All results of a task get the same order, so scores, gaps and intervals stay as they were.
    """
    # Tasks that were fitted together share their examples, and so share the new numbers too.
    renumbering_by_fit: dict[tuple[str, ...], dict[int, int]] = defaultdict(dict)
    rows = {}
    # Going by the data's hash gives the same numbers whatever the order of the results.
    for index, result in sorted(enumerate(results), key=lambda pair: pair[1].data.hash):
        order = sorted(range(len(result.gold)), key=result.gold.__getitem__)
        details = {}
        if folds := result.details.get("fold_of_row"):
            details["fold_of_row"] = _reorder(folds, order)
        if examples := result.details.get("examples"):
            renumbering = renumbering_by_fit[result.fitted_together or (result.data.hash,)]
            details["examples"] = [
                renumbering.setdefault(example, _FIRST_EXAMPLE + len(renumbering))
                for example in _reorder(examples, order)
            ]
        rows[index] = Rows(
            labels=[f"class-{number}" for number in range(1, len(result.labels) + 1)],
            gold=_reorder(result.gold, order),
            predictions=_reorder(result.predictions, order),
            details=details,
        )
    return [rows[index] for index in range(len(results))]


def _reorder(column: Sequence[Any], order: Sequence[int]) -> list[Any]:
    return [column[row] for row in order]
