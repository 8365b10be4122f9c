"""The sentences are model-written."""

import random

import pandas as pd
import pytest

from hub_release.predict.documents import InputDocument, Paragraph
from hub_release.predict.findings import load_findings
from hub_release.predict.targets import pages_with_target_tables, quote_targets

PATTERNS = load_findings("climate").targets
QUOTED = [
    "We aim to cut Scope 1 emissions 42.5% by FY2031 from a 2019 base year.",
    "In 2021, we set a goal of net zero by 2044.",
    "We intend to achieve carbon neutrality in 2036.",
    "We’ll stay carbon neutral until at least 2026.",
    "Move to 100% RE by 2028",
    "We plan to halve emissions by 2032 relative to 2020.",
    "We will raise renewable electricity from 7% in 2021 to 90% by 2029.",
    "We will cut our emissions by 2.5 × 10^6 tonnes by 2031.",
    "Reduce Scope 2 emissions by 55% by 2030 (2018 baseline)",
    "For glass, we have an emissions target of 0.31 – 0.44 tCO2e per tonne by 2032.",
    # These state no target of the author's. The reader sees that, and nothing is claimed of them.
    "The government has pledged to cut emissions by 68% by 2030.",
    "We have scrapped our goal of net zero by 2040.",
]
NOT_QUOTED = [
    "Emissions were 12% lower in 2023 than in 2022.",
    "We aim to reduce absence by 10% by 2028 from 2022.",
    "We aim to lower our emissions.",
]


def quoted(*paragraphs):
    return [(quote.text, quote.pages) for quote in quote_targets(InputDocument(list(paragraphs)), PATTERNS)]


@pytest.mark.parametrize("sentence", QUOTED + NOT_QUOTED)
def test_a_sentence_is_quoted_whole_or_not_at_all(sentence):
    paragraph = Paragraph(f"The plant runs well. {sentence}", 3)
    assert quoted(paragraph) == ([(sentence, [3])] if sentence in QUOTED else [])


def test_a_sentence_is_quoted_once_with_every_page_that_it_starts_on():
    start = "The plant runs well. "
    paragraphs = [
        Paragraph(start + QUOTED[0], 3, page_starts=[len(start)]),
        Paragraph(QUOTED[0].upper(), 9, "heading"),
        Paragraph(QUOTED[0], 9, "footnote"),
        Paragraph(QUOTED[0], 11, "legal"),
    ]
    assert quoted(*paragraphs) == [(QUOTED[0], [4, 9])]


def test_a_bare_statement_comes_before_a_passing_mention_and_a_label():
    passing = "Our new depot, which opened in the spring, brings us nearer to our goal of net zero by 2044."
    texts = ["Net zero by 2044", passing, QUOTED[1]]
    assert [text for text, _ in quoted(*map(Paragraph, texts))] == texts[::-1]


def test_a_later_year_hides_no_earlier_target():
    paragraphs = [*[Paragraph("The world will be warmer in 2050.")] * 5, Paragraph(QUOTED[0])]
    assert quoted(*paragraphs) == [(QUOTED[0], [])]


def test_a_range_or_a_power_is_highlighted_whole():
    assert PATTERNS.highlighted.search(QUOTED[7])[0] == "2.5 × 10^6 tonnes"
    assert PATTERNS.highlighted.search(QUOTED[9])[0] == "0.31 – 0.44 tCO2e"


def test_a_table_is_not_quoted_but_its_page_is_named():
    row = Paragraph("Scope 1 emissions; Target: 40% reduction by 2030; Progress: 12%", 7, "table")
    results = Paragraph("Scope 1 emissions; 2022: 410; 2023: 395", 8, "table")
    assert quoted(row) == []
    assert list(pages_with_target_tables(InputDocument([row, results]), PATTERNS)) == [7]


def test_every_quotation_of_any_jumble_of_words_is_in_its_text():
    draw = random.Random(0)
    words = [*" ".join(QUOTED).split(), "(", ")", ";", "\n"]
    count = 0
    for _ in range(500):
        text = " ".join(draw.choices(words, k=draw.randint(1, 40)))
        for quotation, _ in quoted(Paragraph(text)):
            assert quotation in text
            count += 1
    assert count > 100


def test_most_coded_targets_are_quoted(real_data):
    coded = pd.read_parquet(real_data / "targets/net_zero_tracker_second.parquet")
    is_covered = [
        any(str(row.target_year) in text for text, _ in quoted(Paragraph(row.text)))
        for row in coded.itertuples()
    ]
    assert sum(is_covered) >= 0.75 * len(coded)
