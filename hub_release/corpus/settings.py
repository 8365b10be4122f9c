"""One entry under a study's `corpora:`. `make docs` puts the keys' comments into docs/reference.md."""

from pathlib import Path
from typing import Any, Literal, Self
from urllib.parse import urlsplit

from pydantic import Field, NonNegativeInt, PositiveInt, field_validator, model_validator

from hub_release.core.hub_errors import HUB_ID
from hub_release.core.settings import Settings
from hub_release.tasks.task import Download

CorpusKind = Literal["academic", "web", "synthetic", "corporate"]
KeywordRule = Literal["any", "weighted"]

_ACADEMIC_MIN_TOKENS = 200
# The keys that have an effect only beside another.
_DEPENDENT_KEYS = {
    "sources": ("text_rows",),
    "dataset": ("config", "split", "revision", "sample_seed"),
    "seeds_from": ("seeds", "excerpt_characters", "prompts", "sampling", "server"),
    "keywords": ("keyword_rule",),
}


class MinHash(Settings):
    """How near duplicates are found."""

    ngram: int = Field(default=24, ge=8, le=256)  # the characters of a shingle
    bands: int = Field(default=20, ge=1, le=128)  # for MinHash; fewer rows find more pairs
    rows: int = Field(default=13, ge=1, le=64)  # for MinHash; fewer rows find more pairs
    threshold: float = Field(default=0.8, gt=0, le=1)  # the exact Jaccard index that drops a document


class Server(Settings):
    """A chat server of the OpenAI protocol. Without `url`, it is started with `command` and stopped."""

    model: str = Field(min_length=1)  # as the server names it
    url: str | None = None  # a running server, such as http://127.0.0.1:8000/v1
    # Starts a server if there is no `url`.
    command: list[str] = Field(
        default=["vllm", "serve", "{model}", "--host", "127.0.0.1", "--port", "{port}"], min_length=1
    )
    arguments: list[str] = []  # added to `command`
    start_seconds: float = Field(default=3600, gt=0)  # how long the server may take to start
    concurrency: int = Field(default=64, ge=1, le=1000)  # the requests in flight
    timeout_seconds: float = Field(default=600, gt=0)  # for each request
    retries: int = Field(default=6, ge=0)  # for each request
    # Added to each request; the default turns off reasoning, which would use up the reply's tokens.
    extra_body: dict[str, Any] = {"chat_template_kwargs": {"enable_thinking": False}}

    @property
    def hub_model(self) -> str | None:
        """The Hub repository that `command` will load, if any."""
        is_loaded_by_command = not self.url and "{model}" in self.command
        is_hub_id = HUB_ID.fullmatch(self.model) and not Path(self.model).exists()
        return self.model if is_loaded_by_command and is_hub_id else None

    @field_validator("url")
    @classmethod
    def _check_url(cls, url: str | None) -> str | None:
        if url is not None:
            parts = urlsplit(url)
            if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0:
                raise ValueError(f"'{url}' is not an address such as http://127.0.0.1:8000/v1")
        return url


class Sampling(Settings):
    """How the generator's replies are drawn."""

    temperature: float = Field(default=0.6, ge=0, le=2)  # sent with each request
    top_p: float = Field(default=0.95, gt=0, le=1)  # sent with each request
    max_tokens: PositiveInt = 1024  # sent with each request
    seed: int = 17  # chooses the seed documents, and each request's own seed


class CorpusSettings(Settings):
    """One corpus. Its text comes from exactly one of `sources`, `dataset` and `seeds_from`."""

    kind: CorpusKind  # sets the default filters
    description: str = ""  # for the cards

    sources: list[str | Download] = []  # files and folders under `--data`, and pinned downloads
    text_columns: list[str] = []  # a table's text is in the first of these that it has
    text_rows: list[str] = []  # in a transposed CSV file, the first cells of the rows that hold texts
    max_file_mb: float = Field(default=200, gt=0)  # larger files are skipped, except tables

    dataset: str | None = None  # a Hub dataset to stream
    config: str | None = None  # a Hub dataset to stream
    split: str = "train"  # a Hub dataset to stream
    revision: str | None = None  # a Hub dataset to stream
    sample_seed: NonNegativeInt | None = 17  # samples `dataset` under `max_documents`; null reads in order

    seeds_from: str | None = None  # the corpus whose excerpts go into the prompts
    seeds: PositiveInt | dict[str, PositiveInt] = 6785  # how many excerpts, in all or by pattern of file
    excerpt_characters: PositiveInt = 800  # an excerpt's length
    prompts: str = "paper"  # a bundled name or a file
    sampling: Sampling = Sampling()  # how replies are drawn
    server: Server | None = None  # a chat server of the OpenAI protocol

    keywords: str | None = None  # a bundled list or a file; in an academic corpus it filters only tables
    keyword_rule: KeywordRule = "any"  # `weighted` needs one strong term or two weak ones
    language: str | None = "en"  # an ISO 639 code; null keeps every language
    min_tokens: int | None = Field(default=None, ge=0)  # by default 200 if academic, else 0
    minhash: MinHash = MinHash()  # how near-duplicates are found
    max_documents: PositiveInt | None = None  # counted after every filter

    @property
    def effective_min_tokens(self) -> int:
        """`min_tokens`, or else its default for this kind of corpus."""
        if self.min_tokens is not None:
            return self.min_tokens
        return _ACADEMIC_MIN_TOKENS if self.kind == "academic" else 0

    @property
    def downloads(self) -> list[Download]:
        """The sources that are pinned downloads."""
        return [source for source in self.sources if isinstance(source, Download)]

    @field_validator("sources", mode="before")
    @classmethod
    def _parse_downloads(cls, sources: Any) -> Any:
        """Validate each download here, since a union would report a mistake in it as "not a string"."""
        if not isinstance(sources, list):
            return sources
        for source in sources:
            if isinstance(source, str) and source.startswith(("http://", "https://")):
                raise ValueError(f"{source} needs its checksum. Write {{url: ..., sha256: ...}}")
        return [Download.model_validate(source) if isinstance(source, dict) else source for source in sources]

    @model_validator(mode="before")
    @classmethod
    def _set_default_sample_seed(cls, content: Any) -> Any:
        """Sample by default only where a dataset is cut off by `max_documents`."""
        if isinstance(content, dict) and not (content.get("dataset") and content.get("max_documents")):
            return {"sample_seed": None} | content
        return content

    @model_validator(mode="after")
    def _check_origin(self) -> Self:
        if sum(map(bool, (self.sources, self.dataset, self.seeds_from))) != 1:
            raise ValueError("give exactly one of 'sources', 'dataset' and 'seeds_from'")
        if self.seeds_from and self.kind != "synthetic":
            raise ValueError("'seeds_from' needs 'kind: synthetic'")
        if self.seeds_from and not self.server:
            raise ValueError("'seeds_from' needs a 'server' with a 'model'")
        for main_key, keys in _DEPENDENT_KEYS.items():
            for key in keys:
                default = None if key == "sample_seed" else type(self).model_fields[key].default
                if not getattr(self, main_key) and getattr(self, key) != default:
                    raise ValueError(f"'{key}' has no effect without '{main_key}'. Remove it")
        return self
