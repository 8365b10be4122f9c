"""Fills the templates in model_cards/. Every value is escaped, unless a filter has made it Markdown."""

import re
from collections.abc import Iterable, Mapping, Sequence
from functools import cache, partial
from typing import Any, NamedTuple
from urllib.parse import quote

import jinja2
import yaml
from huggingface_hub import CardData

from hub_release.analysis.verdicts import describe_wins_over_tfidf, verdict_table
from hub_release.artifacts.classifiers import TaskRecord
from hub_release.artifacts.markdown import Markdown, escape
from hub_release.artifacts.results import Result
from hub_release.core.bundled import bundled
from hub_release.core.hub_errors import HUB_ID
from hub_release.core.progress import format_duration
from hub_release.hub.checkpoint import Checkpoint
from hub_release.public.records import PRIVATE_DATA


def render(template: str, metadata: CardData, **values: Any) -> str:
    """Return a card: `metadata` as its front matter, and then the template filled with `values`."""
    body = _environment().get_template(f"{template}.md.jinja").render(**values)
    return f"---\n{metadata.to_yaml()}\n---\n\n{body.strip()}\n"


def _code(value: object) -> Markdown:
    """Format a value as inline code."""
    line = " ".join(str(value).split())
    ticks = _fence(line, 1)
    return Markdown(f"`{line}`" if ticks == "`" else f"{ticks} {line} {ticks}")


def _code_block(text: str, language: str) -> Markdown:
    ticks = _fence(text, 3)
    return Markdown(f"{ticks}{language}\n{text.strip()}\n{ticks}")


def _fence(text: str, shortest: int) -> str:
    """Return more backticks than any run of them in the text."""
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])


def _link(label: str, path: str | None) -> Markdown:
    """Link to a page of the Hub. Where there is no page yet, only the label is shown."""
    if path is None or "/" not in path:
        return _code(label)
    return Markdown(f"[{_code(label)}](https://huggingface.co/{quote(path)})")


def _model_link(model: Checkpoint | str) -> Markdown:
    """Link to a checkpoint, or to a model that is given by its Hub id."""
    return _link(model.label, model.repo_id) if isinstance(model, Checkpoint) else _link(model, model)


def _dataset_link(name: str) -> str:
    """Link to a dataset on the Hub. Any other name stays text."""
    return _link(name, f"datasets/{name}") if HUB_ID.fullmatch(name) else name


def _listed(phrases: Iterable[str]) -> Markdown:
    """Join phrases as "a, b and c". Unlike Jinja's `join`, this keeps those that are Markdown."""
    *others, last = [escape(phrase) for phrase in phrases] or [Markdown()]
    return Markdown(f"{', '.join(others)} and {last}" if others else last)


def _span(values: Sequence[float]) -> str:
    """Format one value, or the range of several."""
    return " to ".join(dict.fromkeys(f"{value:.3g}" for value in (min(values), max(values))))


class _FitSummary(NamedTuple):
    """The settings that fits recorded. A protocol has only starting values, which it scales to the model."""

    epochs: list[float]
    learning_rates: list[float]
    folds: list[float]
    chose_epoch: bool  # every fit kept its best epoch on validation rows


def _summarize_fits(fits: Sequence[Result | TaskRecord]) -> _FitSummary:
    details_by_fit: list[Mapping[str, Any]] = [
        {"best_epoch": fit.epochs, "learning_rate": fit.learning_rate}
        if isinstance(fit, TaskRecord)
        else fit.details
        for fit in fits
    ]

    def recorded(key: str) -> list[float]:
        return [details[key] for details in details_by_fit if details.get(key)]

    chose_epoch = all(
        _keeps_best_epoch(fit.protocol.settings) and fit.data.rows.get("validation") for fit in fits
    )
    return _FitSummary(recorded("best_epoch"), recorded("learning_rate"), recorded("folds"), chose_epoch)


def _keeps_best_epoch(settings: dict[str, Any]) -> bool:
    """Return whether a recorded protocol keeps the best epoch. One without the key has its method's value."""
    unrecorded = "best" if settings["method"] == "finetune" else "last"
    return settings.get("keep_epoch", unrecorded) == "best"


def _format_setting(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(_format_setting, value))
    return f"{value:g}" if isinstance(value, float) else str(value)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(bundled("model_cards")),
        auto_reload=False,
        undefined=jinja2.StrictUndefined,
        finalize=escape,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.globals["PRIVATE_DATA"] = PRIVATE_DATA
    environment.filters.update(
        wins_over_tfidf=describe_wins_over_tfidf,
        block=_code_block,
        code=_code,
        dataset_link=_dataset_link,
        duration=format_duration,
        keeps_best_epoch=_keeps_best_epoch,
        link=_link,
        listed=_listed,
        model_link=_model_link,
        number="{:,}".format,
        percent="{:.0%}".format,
        score="{:.1f}".format,
        setting=_format_setting,
        span=_span,
        summarize_fits=_summarize_fits,
        verdict_table=verdict_table,
        yaml=partial(yaml.safe_dump, sort_keys=False, allow_unicode=True, width=1_000_000),
    )
    return environment
