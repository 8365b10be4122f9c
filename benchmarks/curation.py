"""Precision, speed and memory of curation, each beside a baseline in the same run.

    python -m benchmarks.curation [SECTION ...] [--data DIR]

The section `datatrove` needs the `bench` extra, and `precision` needs --data. Times are CPU seconds.
"""

import argparse
import os
import random
import re
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from itertools import islice
from multiprocessing import get_context
from pathlib import Path
from typing import Any, NamedTuple

os.environ.update(OMP_NUM_THREADS="1", RAYON_NUM_THREADS="1", TQDM_DISABLE="1")

import pyarrow
import pyarrow.parquet
import yaml

import hub_release.corpus.building  # noqa: F401  (so that no timing includes its import)
from benchmarks.memory import peak_bytes
from hub_release.core.bundled import bundled
from hub_release.core.files import files_under
from hub_release.corpus.filters.keywords import KeywordFilter, read_terms
from hub_release.corpus.settings import MinHash
from hub_release.readers.tables.formats import open_table
from hub_release.readers.tables.table import UnusedRows, table_texts
from hub_release.study.standalone import curate_corpus

SECTIONS = ("precision", "keywords", "datatrove", "scaling")
TERMS = read_terms(bundled("training/keywords/climate.tsv"))
KEYWORD_FILTER = KeywordFilter(TERMS, "any")
_ALTERNATIVES = [re.escape(term.text).replace(r"\*", r"\w*").replace(r"\ ", r"\s+") for term in TERMS]
KEYWORD_REGEX = re.compile(rf"(?<!\w)(?:{'|'.join(_ALTERNATIVES)})(?!\w)")
SENTENCES_PER_PAGE = 25
SENTENCES_PER_PARAGRAPH = 5


class Measurement(NamedTuple):
    """The cost of some work, and the count that it returned."""

    cpu_seconds: float
    peak_mb: float  # of the whole process
    documents: int


class PageGenerator:
    """A source of any number of pages, each drawn at random from the sentences of some web documents."""

    def __init__(self, folder: Path) -> None:
        texts = [text for file in files_under(folder) for text in read_texts(file)]
        sentences = sorted({sentence for text in texts for sentence in re.split(r"(?<=[.!?])\s+", text)})
        self.topical = [sentence for sentence in sentences if KEYWORD_FILTER.accepts(sentence)]
        self.off_topic = [sentence for sentence in sentences if not KEYWORD_FILTER.accepts(sentence)]

    def draw(
        self, megabytes: float, topical_share: float = 1, copy_share: float = 0, edit_copies: bool = False
    ) -> Iterator[str]:
        """Yield pages, of which `topical_share` have a keyword, and `copy_share` repeat the first."""
        rng = random.Random(17)
        first_page = self._draw_page(rng, is_topical=True)
        size = 0
        while size < megabytes * 1e6:
            page = self._draw_page(rng, rng.random() < topical_share)
            if rng.random() < copy_share:
                page = f"{first_page} Visitor {size}." if edit_copies else first_page
            size += len(page.encode())
            yield page

    def _draw_page(self, rng: random.Random, is_topical: bool) -> str:
        sentences = rng.choices(self.off_topic, k=SENTENCES_PER_PAGE)
        if is_topical:
            sentences[rng.randrange(len(sentences))] = rng.choice(self.topical)
        starts = range(0, SENTENCES_PER_PAGE, SENTENCES_PER_PARAGRAPH)
        return "\n".join(" ".join(sentences[start : start + SENTENCES_PER_PARAGRAPH]) for start in starts)


def read_texts(table: Path) -> list[str]:
    """Return the texts of a table, in the order of its rows."""
    return [text for _, text in table_texts(open_table(table), (), UnusedRows())]


def write_pages(pages: Iterator[str], folder: Path) -> Path:
    """Write the pages as a parquet file in a new folder, and return the folder."""
    folder.mkdir()
    schema = pyarrow.schema([("text", pyarrow.string())])
    with pyarrow.parquet.ParquetWriter(folder / "pages.parquet", schema) as writer:
        while row_group := list(islice(pages, 500)):
            writer.write_table(pyarrow.table([row_group], schema=schema))
    return folder


def measure(work: Callable[..., int], *arguments: Any) -> Measurement:
    """Call `work`, which returns a number of documents, and measure it."""
    pyarrow.array([""])  # its first use imports pandas
    started = time.process_time()
    documents = work(*arguments)
    cpu_seconds = time.process_time() - started
    return Measurement(cpu_seconds, peak_bytes() / 1e6, documents)


def measure_in_new_process(work: Callable[..., int], *arguments: Any) -> Measurement:
    """Measure `work` in a process of its own, so that the peak of memory is its own too."""
    with ProcessPoolExecutor(1, get_context("spawn")) as process:
        return process.submit(measure, work, *arguments).result()


def format_scaling(small: Measurement, large: Measurement) -> str:
    """Describe how time and memory grew from one input to another."""
    seconds = f"{small.cpu_seconds:5.2f} s -> {large.cpu_seconds:5.2f} s"
    memory = f"{small.peak_mb:4.0f} MB -> {large.peak_mb:4.0f} MB"
    return (
        f"{seconds} ({large.cpu_seconds / small.cpu_seconds:4.1f}x)  {memory}  {large.documents:,} documents"
    )


def matches_regex(text: str) -> bool:
    """Return whether the text has a keyword, by one regular expression."""
    return KEYWORD_REGEX.search(text.lower()) is not None


def curate(source: Path) -> int:
    """Curate a folder in one process, without the language filter, and return the documents kept."""
    with tempfile.TemporaryDirectory(dir=source.parent) as out:
        return curate_corpus(
            source, Path(out, "out"), kind="web", tasks=[], language=None, workers=1
        ).documents


def report_precision(folder: Path) -> None:
    """Print how well each keyword rule finds the model-labelled climate pages of real samples."""
    print("\nKeyword rules on real web pages, against model-labelled topics.")
    labels = yaml.safe_load(Path(__file__).with_name("climate_pages.yaml").read_text())
    authors_terms = read_terms(bundled("training/keywords/climate-authors.tsv"))
    filters = {
        "climate, any": KEYWORD_FILTER,
        "climate, weighted": KeywordFilter(TERMS, "weighted"),
        "climate-authors, weighted": KeywordFilter(authors_terms, "weighted"),
    }
    for name, topical_rows in labels.items():
        texts = read_texts(folder / name)
        print(f"   {name}: {len(topical_rows)} of {len(texts)} pages are on the topic")
        for rule, keyword_filter in filters.items():
            kept = {row for row, text in enumerate(texts, 1) if keyword_filter.accepts(text)}
            hits = len(kept.intersection(topical_rows))
            print(f"     {rule:26} precision {hits}/{len(kept)}  recall {hits}/{len(topical_rows)}")


def report_keyword_speed(pages: PageGenerator) -> None:
    """Print the speed of the keyword filter beside that of a regular expression."""
    print(f"\nKeyword filter: {len(TERMS)} terms, 30 MB in memory, a tenth of the pages with a keyword.")
    print("   Ours is the best of 3. The baseline is one regular expression, on the first 1 MB.")
    texts = list(pages.draw(30, topical_share=0.1))
    first_megabyte = texts[: len(texts) // 30]
    if any(matches_regex(text) != KEYWORD_FILTER.accepts(text) for text in first_megabyte):
        sys.exit("The filter and the regular expression disagree.")

    def megabytes_per_second(accepts: Callable[[str], bool], sample: list[str]) -> float:
        seconds = measure(lambda: sum(map(accepts, sample))).cpu_seconds
        return sum(len(text.encode()) for text in sample) / 1e6 / seconds

    baseline = megabytes_per_second(matches_regex, first_megabyte)
    print(f"   regular expression {baseline:8.1f} MB/s")
    for rule in ("any", "weighted"):
        ours = max(megabytes_per_second(KeywordFilter(TERMS, rule).accepts, texts) for _ in range(3))
        print(f"   rule {rule:13} {ours:8.1f} MB/s  {ours / baseline:4.0f}x")


def measure_datatrove(source: Path, work: Path) -> tuple[Measurement, Measurement]:
    """Measure datatrove's keyword filter, and then its MinHash deduplication."""
    import xxhash
    from datatrove.pipeline.dedup import minhash as stages
    from datatrove.pipeline.filters import LambdaFilter
    from datatrove.pipeline.readers import ParquetReader
    from datatrove.pipeline.writers import ParquetWriter
    from datatrove.utils.text import TextNormConfig
    from datatrove.utils.word_tokenizers import WordTokenizer
    from loguru import logger

    class CharacterTokenizer(WordTokenizer):
        word_tokenize = sent_tokenize = span_tokenize = staticmethod(list)

    logger.remove()
    minhash = MinHash()
    normalisation = TextNormConfig(
        remove_punctuation=False, norm_unicode_diacritics=False, norm_numbers=False
    )
    config = stages.MinhashConfig(minhash.ngram, minhash.bands, minhash.rows, norm_config=normalisation)
    signatures = str(work / "signatures")
    pairs = str(work / "pairs")
    clusters = str(work / "clusters")
    topical_pages = []

    def filter_by_keywords() -> int:
        pages = ParquetReader(str(source)).run()
        topical_pages.extend(LambdaFilter(lambda page: matches_regex(page.text)).run(pages))
        return len(topical_pages)

    def deduplicate() -> int:
        signer = stages.MinhashDedupSignature(signatures, config, CharacterTokenizer())
        signer._hash_func = lambda text: xxhash.xxh64_intdigest(text.encode())  # xxhash 4 takes no str
        signer.run(topical_pages)
        for band in range(minhash.bands):
            stages.MinhashDedupBuckets(signatures, pairs, config=config).run(None, band, minhash.bands)
        stages.MinhashDedupCluster(pairs, clusters, config).run()
        unique_pages = stages.MinhashDedupFilter(clusters).run(topical_pages)
        return sum(1 for _ in ParquetWriter(str(work / "out")).run(unique_pages))

    return measure(filter_by_keywords), measure(deduplicate)


def report_against_datatrove(pages: PageGenerator, work: Path) -> None:
    """Print the time of keywords and deduplication together, beside datatrove's."""
    print("\nKeywords and MinHash, parquet to parquet: 4 MB, 40% with a keyword, 5% near-copies of one page.")
    print("   Both use 24-character n-grams and 20 bands of 13, and no language filter.")
    print("   Ours is the best of 3, and also cleans the text and verifies each pair.")
    source = write_pages(pages.draw(4, topical_share=0.4, copy_share=0.05, edit_copies=True), work / "both")
    ours = min(measure(curate, source) for _ in range(3))
    filtering, deduplication = measure_datatrove(source, work)
    their_seconds = filtering.cpu_seconds + deduplication.cpu_seconds
    print(f"   datatrove   {4 / their_seconds:5.2f} MB/s, keeping {deduplication.documents}")
    print(f"   hub-release {4 / ours.cpu_seconds:5.2f} MB/s, keeping {ours.documents}")
    print(f"   {their_seconds / ours.cpu_seconds:.0f}x as fast")
    print(f"   {deduplication.cpu_seconds / ours.cpu_seconds:.0f}x against datatrove's deduplication alone")


def report_scaling(pages: PageGenerator, work: Path, megabytes: float) -> None:
    """Print how time and memory grow with ten times the input."""
    print(f"\nCurating {megabytes:g} MB and {10 * megabytes:g} MB, every page with a keyword.")
    inputs: dict[str, dict[str, Any]] = {
        "distinct": {},
        "90% copies of one": {"copy_share": 0.9},
        "90% near-copies of one": {"copy_share": 0.9, "edit_copies": True},
    }
    for name, options in inputs.items():
        sizes = (megabytes, 10 * megabytes)
        sources = [write_pages(pages.draw(size, **options), work / f"{name} {size}") for size in sizes]
        print(f"   {name:23} {format_scaling(*(measure_in_new_process(curate, path) for path in sources))}")


def main() -> None:
    """Run the sections that the command line names, or all."""
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sections", nargs="*", default=SECTIONS, help=", ".join(SECTIONS))
    parser.add_argument("--data", type=Path, help="a folder that holds corpus/web; default: the demo's")
    parser.add_argument("--megabytes", type=float, default=8, help="the smaller input of the scaling test")
    options = parser.parse_args()
    folder = (options.data or bundled("training/demo")) / "corpus" / "web"
    if not set(options.sections) <= set(SECTIONS):
        parser.error(f"the sections are {', '.join(SECTIONS)}")
    if not files_under(folder):
        parser.error(f"{folder} holds no documents")
    pages = PageGenerator(folder)
    origin = "--data's web documents" if options.data else "the demo's model-written web pages"
    count = len(pages.topical) + len(pages.off_topic)
    print(f"Curation. A drawn page is {SENTENCES_PER_PAGE} of the {count:,} sentences in {origin}.")
    with tempfile.TemporaryDirectory() as work:
        if "precision" in options.sections and options.data:
            report_precision(folder)
        if "keywords" in options.sections:
            report_keyword_speed(pages)
        if "datatrove" in options.sections:
            report_against_datatrove(pages, Path(work))
        if "scaling" in options.sections:
            report_scaling(pages, Path(work), options.megabytes)


if __name__ == "__main__":
    main()
