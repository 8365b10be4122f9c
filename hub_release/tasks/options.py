"""The options that say how a user's table becomes a task. Every command that reads one takes them all."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from hub_release.core.errors import InputError


@dataclass(frozen=True, kw_only=True, eq=False)
class TableOptions:
    """How to read and split a table. Columns that are not named are inferred.

    Args:
        text_column: The column of texts. Two columns are a pair of texts.
        label_column: The column of labels. Several are one column of 0 and 1 for each label.
        multilabel: A text may have several labels, each on a row of its own.
        group_column: A column, such as the company, whose equal values stay on one side of a split.
        test: A table, DataFrame or Dataset of test rows. It goes with one task that is a table.
        folds: Score every row, by cross-validation with this many folds.
        fold_column: Score every row, by cross-validation over the folds that this column gives.
    """

    text_column: str | Sequence[str] | None = None
    label_column: str | Sequence[str] | None = None
    multilabel: bool = False
    group_column: str | None = None
    test: Any = None
    folds: int | None = None
    fold_column: str | None = None

    def __post_init__(self) -> None:
        if len(self.text_columns) > 2:
            raise InputError(
                f"--text-column is given {len(self.text_columns)} times. Give it once, or twice for a pair."
            )

    @property
    def text_columns(self) -> list[str]:
        """The named text columns: none, one, or two for a pair."""
        return _as_list(self.text_column)

    @property
    def label_columns(self) -> list[str]:
        """The named label columns, if any."""
        return _as_list(self.label_column)

    @property
    def is_default(self) -> bool:
        """Whether no option is given."""
        columns = self.text_columns or self.label_columns or self.group_column or self.fold_column
        return not columns and not self.multilabel and self.test is None and self.folds is None


def _as_list(columns: str | Sequence[str] | None) -> list[str]:
    return [columns] if isinstance(columns, str) else list(columns or ())
