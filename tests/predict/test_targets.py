"""The sentences are model-written."""

import random

import pandas as pd
import pytest

from benchmarks.findings import target_recall
from hub_release.predict.documents import Document, Paragraph
from hub_release.predict.findings import load_findings
from hub_release.predict.inputs import read_file
from hub_release.predict.targets import find_targets, table_pages

WORDS = load_findings("climate").targets


def found(*paragraphs):
    own = [
        each if isinstance(each, Paragraph) else Paragraph(each, page)
        for page, each in enumerate(paragraphs, 1)
    ]
    return find_targets(Document(own), WORDS)


CUT, ZERO = "reduction", "net zero"
STATED = {
    "We aim to cut Scope 1 emissions 42.5% by FY2031 from a 2019 base year.": [(CUT, 42.5, 2031, 2019)],
    "By 2027 we will cut emissions by 20% and by 2035 by 50%, against 2018.": [
        (CUT, 20, 2027, 2018),
        (CUT, 50, 2035, 2018),
    ],
    "By 2028, we aim to lower emissions by 60% from 2010/11, on the way to a 75% cut by 2033.": [
        (CUT, 60, 2028, 2010),
        (CUT, 75, 2033, 2010),
    ],
    "By 2026 we aim to improve energy efficiency by 20% against 2015, rising to 30% by 2029.": [
        ("increase", 20, 2026, 2015),
        ("increase", 30, 2029, 2015),
    ],
    "We commit to reduce scope 1 emissions 42% and scope 3 emissions 25% by 2030 from a 2021 base year.": [
        (CUT, 42, 2030, 2021),
        (CUT, 25, 2030, 2021),
    ],
    "We will cut emissions by 30% by 2030 from 2019, and reach net zero by 2045.": [
        (CUT, 30, 2030, 2019),
        (ZERO, None, 2045, None),
    ],
    "In 2021, we set a goal of net zero by 2044.": [(ZERO, None, 2044, None)],
    "In 2023, the group adopted a 2042 net zero goal.": [(ZERO, None, 2042, None)],
    "Our net zero 2041 target includes shipping.": [(ZERO, None, 2041, None)],
    "We intend to achieve carbon neutrality in 2036.": [("carbon neutral", None, 2036, None)],
    "We plan to halve emissions by 2032 relative to 2020.": [(CUT, 50, 2032, 2020)],
    "Our base year is 2016. We plan to lower CO2 by 30 to 35 per cent by 2029.": [(CUT, 30, 2029, 2016)],
    "Emissions fell 12% from 2019, on the way to our target of 40% by 2030.": [(CUT, 40, 2030, 2019)],
    "We will raise renewable electricity from 7% in 2021 to 90% by 2029.": [("other", 90, 2029, None)],
    "In 2022 clean power was 19% of our use, and we are on track for 100% clean power by 2035.": [
        ("other", 100, 2035, None)
    ],
    "We commit that 70% of our suppliers will have science-based targets by 2028.": [
        ("other", 70, 2028, None)
    ],
    "We will cut our emissions by 3 million tonnes by 2031, compared with 2020.": [(CUT, None, 2031, 2020)],
    "Reduce Scope 2 emissions by 55% by 2030 (2018 baseline)": [(CUT, 55, 2030, 2018)],
    "In line with the Paris Agreement, we aim to reach net zero by 2050.": [(ZERO, None, 2050, None)],
    "We aim to cut water use by 10% and emissions by 20% by 2030.": [(CUT, 20, 2030, None)],
    "We aim to cut emissions by 65% by 2030, up from our previous goal of 50%.": [(CUT, 65, 2030, None)],
    "The unit, aiming for net zero by 2035, recorded a renewable share of 81% by the end of 2022.": [
        (ZERO, None, 2035, None)
    ],
    "We pledge to cut emissions by 40% by 2032 from 2020 (previously 25% in the same time).": [
        (CUT, 40, 2032, 2020)
    ],
    "We aim to reduce emissions, which cover 95% of our sites, by 2030.": [],
}
NO_TARGETS = [
    "Emissions were 12% lower in 2023 than in 2022.",
    "We cut emissions by 46% by 2023, compared with 2019.",
    "In this scenario, emissions would be 60% lower by 2040.",
    "Global emissions must fall by 43% by 2030 from 2019 levels.",
    "Renewables will be 60% of the world's power by 2040.",
    "We aim to reduce energy costs by 10% by 2028 from 2022.",
    "We aim to reduce absence by 10% by 2028 from 2022.",
    "Total emissions 1,204.2 2,030 14% 2021 2022",
    "The government has pledged to cut emissions by 68% by 2030.",
    "We welcome the EU’s goal of climate neutrality by 2050.",
    "Many of our customers have committed to net zero by 2040.",
    "We support the goal of a climate-neutral Asia by 2060.",
    "We overachieved our 2026 ambition with a 48% reduction of emissions since 2018.",
    "Japan aims to be carbon neutral by 2050.",
]
QUOTED_ONLY = [
    "We will bring emissions down to 30% of 2010 levels by 2035.",
    "We have scrapped our goal of net zero by 2040.",
    "We do not intend to cut emissions by 45% by 2030.",
    "We have no target to reach net zero by 2050.",
    "We met our target to cut emissions by 20% by 2020.",
    "We reached our interim ambition to cut emissions by 45% by 2027.",
    "Our previous target was to cut emissions by 25% by 2030.",
    "We aim to cut Scope 1 and Scope 3 emissions by 50% and 30% by 2030 and 2035, respectively.",
    "We aim to end all methane flaring by 2030.",
]


@pytest.mark.parametrize("text", STATED)
def test_each_target_gets_its_own_figures(text):
    targets, _ = found(text)
    assert [(each.kind, each.percent, each.target_year, each.base_year) for each in targets] == STATED[text]


@pytest.mark.parametrize("text", NO_TARGETS)
def test_results_forecasts_and_others_targets_are_not_listed(text):
    assert found(text)[0] == []


@pytest.mark.parametrize("text", QUOTED_ONLY)
def test_a_doubtful_sentence_is_quoted_apart(text):
    targets, possible = found(text)
    assert (targets, [each.text for each in possible]) == ([], [text])


def test_a_target_is_one_row_with_all_its_pages_and_its_subject():
    targets, possible = found(
        "We aim to cut emissions by 30% by 2030.",
        "Our target is to reduce operational emissions by 30% by 2030 from 2020.",
        "We aim for a 30% reduction in the emissions intensity of steel by 2030, from 2018.",
        "We target net zero operational emissions by 2050.",
        "We target net zero Scope 3 emissions by 2050.",
        "Our goal is net zero Scope 1 and 2 emissions by 2050.",
        "We aim to be carbon neutral by 2045, and are hiring widely.",
    )
    assert [(each.subject, each.pages) for each in targets] == [
        ("operational emissions", [1, 2]),
        ("emissions intensity of steel", [3]),
        ("operational emissions", [4, 6]),
        ("Scope 3 emissions", [5]),
        ("", [7]),
    ]
    assert not possible


def test_a_target_is_withdrawn_by_its_heading_the_next_sentence_or_another_page():
    stated = "We aim to cut emissions by 35% by 2030."
    assert found(stated)[0]
    assert not found(Paragraph(stated, headings=["No longer being pursued"]))[0]
    assert not found(f"{stated} This year we withdrew that target.")[0]
    assert not found(stated, "We have abandoned our target to cut emissions by 35% by 2030.")[0]


def test_a_name_is_the_authors_only_if_the_document_often_uses_it():
    about = ["Norvik makes pumps, and we sell them.", "Norvik is large."] * 3
    targets, possible = found(
        *about, "Norvik aims for net zero by 2040.", "Belmar aims for net zero by 2035."
    )
    assert ([each.target_year for each in targets], [each.page for each in possible]) == ([2040], [8])


def test_a_deadline_before_the_reports_year_no_longer_stands():
    assert not found(*["Sales rose in 2023."] * 5, "We aim to cut emissions by 20% by 2020.")[0]


def test_the_page_is_that_of_the_sentence():
    start = "The plant runs well. "
    [target], _ = found(Paragraph(f"{start}We aim for net zero by 2040.", 3, page_starts=[len(start)]))
    assert target.pages == [4]


def test_a_tables_figures_are_never_shown_but_its_page_is_named():
    row = Paragraph("Scope 1 emissions; Target: 40% reduction by 2030; Progress: 12%", 7, "table")
    targets, possible = found(row)
    assert (targets, len(possible), table_pages(Document([row]), WORDS)) == ([], 1, {7})


def test_two_real_reports_give_their_labelled_targets_and_no_other(real_data):
    for name, labelled in (
        pd.read_csv(real_data / "reports/targets.csv").fillna({"percent": 0}).groupby("file")
    ):
        [document] = next(read_file(real_data / "reports" / name).parts)
        rows = [(each.percent or 0, each.target_year) for each in find_targets(document, WORDS)[0]]
        assert sorted(rows) == sorted(zip(labelled.percent, labelled.target_year, strict=True))


def test_most_coded_targets_are_found_in_few_rows(real_data):
    whole, rows = target_recall(pd.read_parquet(real_data / "targets/net_zero_tracker.parquet"))
    assert whole >= 0.6 and rows <= 1.5


def test_any_jumble_of_words_is_read_and_every_figure_comes_from_its_sentence():
    draw, words = random.Random(0), " ".join([*STATED, *NO_TARGETS, *QUOTED_ONLY]).split()
    for _ in range(1000):
        text = " ".join(draw.choices([*words, "(", ")", ";", ":", "\n"], k=draw.randint(1, 30)))
        for each in found(text)[0]:
            assert str(each.target_year) in each.text and (each.base_year or 0) < each.target_year
            assert each.percent in (None, 50) or str(each.percent) in each.text
