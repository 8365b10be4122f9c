"""Fills the templates in model_cards/. Every value is escaped, unless a filter has made it Markdown."""

import re
from functools import cache
from typing import Any
from urllib.parse import quote

import jinja2
import yaml
from huggingface_hub import CardData

from hub_release.analysis.verdicts import against_tfidf, verdict_table
from hub_release.artifacts.markdown import Markdown, escape
from hub_release.core.bundled import bundled
from hub_release.core.progress import duration

TEMPLATES = "model_cards"


def render(template: str, metadata: CardData, **values: Any) -> str:
    """A card: `metadata` as front matter, and then the filled template."""
    body = _environment().get_template(f"{template}.md.jinja").render(**values)
    return f"---\n{metadata.to_yaml()}\n---\n\n{body.strip()}\n"


def _code(value: object) -> Markdown:
    line = " ".join(str(value).split())
    ticks = _fence(line, 1)
    return Markdown(f"`{line}`" if ticks == "`" else f"{ticks} {line} {ticks}")


def _block(text: str, language: str) -> Markdown:
    ticks = _fence(text, 3)
    return Markdown(f"{ticks}{language}\n{text.strip()}\n{ticks}")


def _fence(text: str, shortest: int) -> str:
    """More backticks than any run of them in the text."""
    return "`" * max([shortest, *(len(run) + 1 for run in re.findall("`+", text))])


def _link(label: str, path: str | None) -> Markdown:
    """A link to a page of the Hub, or only the label where there is no page yet."""
    if path is None or "/" not in path:
        return _code(label)
    return Markdown(f"[{_code(label)}](https://huggingface.co/{quote(path)})")


def _setting(value: object) -> str:
    if isinstance(value, list):
        return ", ".join(map(_setting, value))
    return f"{value:g}" if isinstance(value, float) else str(value)


def _yaml(value: object) -> str:
    return yaml.safe_dump(value, sort_keys=False, allow_unicode=True, width=1_000_000)


@cache
def _environment() -> jinja2.Environment:
    environment = jinja2.Environment(
        loader=jinja2.FileSystemLoader(bundled(TEMPLATES)),
        auto_reload=False,
        undefined=jinja2.StrictUndefined,
        finalize=escape,
        trim_blocks=True,
        lstrip_blocks=True,
        keep_trailing_newline=True,
    )
    environment.filters.update(
        against_tfidf=against_tfidf,
        block=_block,
        code=_code,
        duration=duration,
        link=_link,
        number="{:,}".format,
        score="{:.1f}".format,
        setting=_setting,
        verdict_table=verdict_table,
        yaml=_yaml,
    )
    return environment
