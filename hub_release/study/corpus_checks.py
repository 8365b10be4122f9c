"""Chooses a corpus's text columns and held-out text for `init adapt`, and refuses too small a corpus."""

from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from hub_release.core.errors import InputError
from hub_release.core.progress import format_count, say
from hub_release.corpus.building import build_filter_chain
from hub_release.corpus.datasheet import Tally
from hub_release.corpus.settings import CorpusSettings
from hub_release.corpus.shards import local_shards
from hub_release.pretrain.settings import Recipe, TokenSettings
from hub_release.readers.tables.formats import is_table, open_table
from hub_release.readers.tables.table import find_text_column, name_key
from hub_release.tasks.task import Task

_MAX_CHARACTERS_PER_TOKEN = 16  # four times the usual number
# A corpus of few files holds out a larger share, to get the ten examples that an interval needs.
# Each file is held out at random, so with fewer than five, that share could take them all.
_FEW_FILES = range(5, 30)
_LARGE_HELDOUT_SHARE = 0.2


def choose_text_columns(files: Sequence[Path], requested: Sequence[str]) -> list[str]:
    """Return each table's text column, or an empty list, for detection, if none has a requested column."""
    columns = []
    errors: dict[Path, InputError] = {}
    for path in filter(is_table, files):
        try:
            table = open_table(path, requested)
            requested_column = next(filter(table.has_column, requested), None)
            columns.append(find_text_column(table, requested_column))
        except InputError as error:
            errors[path] = error
    # Skip tables without text, such as an index of the documents, unless they are over half of the bytes.
    if sum(path.stat().st_size for path in errors) > sum(file.stat().st_size for file in files) / 2:
        raise next(iter(errors.values()))
    for cause in errors.values():
        say(f"The study will skip a table. {cause}")
    requested_keys = set(map(name_key, requested))
    if requested_keys.isdisjoint(map(name_key, columns)):
        return []
    # A table's text is in the first of these columns that it has, so the requested ones go first.
    return sorted(dict.fromkeys(columns), key=lambda column: name_key(column) not in requested_keys)


def choose_hold_out(
    corpus: CorpusSettings, files: Sequence[Path], tasks: Sequence[Task], model: Path, recipe: Recipe
) -> dict[str, Any]:
    """Return the keys of the recipe's `tokens` that say what is held out.

    Whole documents are held out if that leaves a batch to train on, and otherwise a share of the examples.
    A corpus that fills no batch either way is refused.
    """
    has_few_files = len(files) in _FEW_FILES and not any(map(is_table, files))
    # The recipe's default holds out whole documents.
    by_document = {"heldout_share": _LARGE_HELDOUT_SHARE} if has_few_files else {}
    by_example = {"heldout_share": _LARGE_HELDOUT_SHARE, "hold_out": "examples"}
    batch_characters = recipe.batch_size * recipe.tokens.max_length * _MAX_CHARACTERS_PER_TOKEN
    tally = Tally()
    with TemporaryDirectory(prefix="hub-release-") as scratch:
        texts = _read_small_corpus(corpus, tasks, batch_characters, tally, Path(scratch))
        if texts is None:
            return by_document
        for hold_out in (by_document, by_example):
            settings = recipe.tokens.model_copy(update=hold_out)
            example_count = _count_training_examples(texts, model, settings)
            if example_count >= recipe.batch_size:
                return hold_out
    sentences = [
        f"{corpus.sources[0]} gives {format_count(example_count, 'training example')} of up to "
        f"{recipe.tokens.max_length} tokens, fewer than one batch of {recipe.batch_size}.",
        *(skipped.cause for skipped in tally.skipped[:1]),
    ]
    if tally.documents["benchmarks"]:
        sentences.append(
            f"Documents left out because a task scores their text: {tally.documents['benchmarks']:,}."
        )
    raise InputError(" ".join([*sentences, "Add documents to --corpus."]))


def _read_small_corpus(
    corpus: CorpusSettings, tasks: Sequence[Task], enough_characters: int, tally: Tally, scratch: Path
) -> list[str] | None:
    """Return the corpus's distinct cleaned texts, or None as soon as it has proved large enough.

    The longest text does not count towards that, since it may be the one that is held out.
    """
    sources = {Path(str(source)).name: Path(str(source)) for source in corpus.sources}
    filters = build_filter_chain(
        corpus, keywords=None, benchmarks=tasks, data=None, sources=list(sources.values())
    )
    shards = local_shards(sources, corpus, scratch / "unpacked")
    texts = set()
    total_length = 0
    longest_length = 0
    parts = (part for open_shard in shards for part in open_shard())
    for document in chain.from_iterable(read_part(tally) for read_part in parts):
        text = filters.apply(document, tally)
        if text and text not in texts:
            texts.add(text)
            total_length += len(text)
            longest_length = max(longest_length, len(text))
        if total_length - longest_length >= enough_characters:
            return None
    return sorted(texts)


def _count_training_examples(texts: list[str], model: Path, settings: TokenSettings) -> int:
    """Tokenize the texts as the study will, and count the examples that are not held out."""
    import pyarrow.parquet

    from hub_release.pretrain.tokenizing import Examples, NothingToTrainOnError, tokenize_corpus

    table = pyarrow.table({"text": pyarrow.array(texts, pyarrow.string())})
    with TemporaryDirectory(prefix="hub-release-") as corpus, TemporaryDirectory() as tokens:
        pyarrow.parquet.write_table(table, Path(corpus, "texts.parquet"))
        try:
            tokenize_corpus(Path(corpus), model, settings, Path(tokens))
        except NothingToTrainOnError:
            return 0
        return len(Examples(Path(tokens), "train"))
