import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hub_release.core.bundled import bundled
from hub_release.core.errors import InputError
from hub_release.corpus.filters.keywords import KeywordFilter, Term, read_terms

TERMS = read_terms(bundled("training/keywords/climate.tsv"))
FILTERS = {rule: KeywordFilter(TERMS, rule) for rule in ("any", "weighted")}
PLAIN = [
    (re.compile(rf"(?<!\w){re.escape(term.text)}(?!\w)".replace(r"\*", r"\w*")), term.strong)
    for term in TERMS
]


def plain_verdicts(text):
    """The rules as they are stated, with one search a term."""
    folded = " ".join(text.casefold().split())
    strengths = [strong for pattern, strong in PLAIN if pattern.search(folded)]
    return {"any": bool(strengths), "weighted": any(strengths) or len(strengths) > 1}


@pytest.mark.parametrize(
    ("text", "by_any", "by_weight"),
    [
        ("A sensor for acclimated glaciers", False, False),
        ("CLIMATE", True, True),
        ("(ENSO)", True, False),
        ("drought, drought and more drought", True, False),
        ("a drought and an iceberg", True, True),
        ("reducing\r\n\xa0 emissions", True, True),
        ("carbon-dioxide", False, False),
        ("éclimate climate_x", False, False),
        ("EL NIÑO and 1.5°C", True, True),
        ("at 12°C", False, False),
        ("ﬂood risk", True, False),
    ],
)
def test_whole_words_under_both_rules(text, by_any, by_weight):
    assert (FILTERS["any"].accepts(text), FILTERS["weighted"].accepts(text)) == (by_any, by_weight)


PHRASES = [term.text.replace("*", ending) for term in TERMS for ending in ("", "s")]
GAPS = [" ", " ", "  ", "\n", "\t ", "\xa0", "-", "", "é", "_", ". ", "😀", "1"]


@settings(derandomize=True, max_examples=300, deadline=None, database=None)
@given(st.lists(st.tuples(*map(st.sampled_from, (PHRASES, GAPS, GAPS)), st.booleans()), max_size=3))
def test_agrees_with_one_search_a_term(parts):
    text = "".join((term.upper() if loud else term).replace(" ", gap) + end for term, gap, end, loud in parts)
    assert {rule: matcher.accepts(text) for rule, matcher in FILTERS.items()} == plain_verdicts(text)


@pytest.mark.parametrize(
    ("text", "is_accepted"),
    [
        ("the school's climate", True),
        ("renewable energy and wind power", False),  # strong, but of another group
        ("renewable energy in a drought", True),
        ("a drought", False),
        ("a drought threatens wildlife", True),
        ("sea level and wildlife", False),
        ("the IPCC", False),  # in the paper's appendix, and not in the script
    ],
)
def test_the_authors_rule_also_needs_a_term_of_their_climate_group(text, is_accepted):
    terms = read_terms(bundled("training/keywords/climate-authors.tsv"))
    assert KeywordFilter(terms, "weighted").accepts(text) == is_accepted


def test_terms_need_not_be_latin():
    matcher = KeywordFilter([Term("изменение климата")], "any")
    assert matcher.accepts("Про Изменение  климата.")
    assert not matcher.accepts("неизменение климата")


def test_the_bundled_list_starts_with_the_published_one(real_data):
    published = read_terms(real_data / "keywords.tsv")
    assert TERMS[:166] == published[:166]
    authors = read_terms(bundled("training/keywords/climate-authors.tsv"))
    assert [term._replace(required=False) for term in authors] == published
    assert sum(term.required for term in authors) == 115


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("term,strength\nice,medium\n", "row 2: the strength is 'medium'"),
        ("term\nice\n*ing\n", "row 3: .* starts with"),
        ("term,required\nice,maybe\n", "row 2: 'required' is 'maybe'"),
        ("term,strength\n", "no keywords"),
        ("word,weight\nice,1\n", "no column 'term'"),
    ],
)
def test_a_bad_list_is_refused(tmp_path, content, message):
    (tmp_path / "list.csv").write_text(content)
    with pytest.raises(InputError, match=message):
        read_terms(tmp_path / "list.csv")
