import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from hub_release.corpus.filters.chain import clean
from hub_release.corpus.filters.language import identify_language, remove_foreign_lines

FRENCH = (
    "Les glaciers des Alpes ont perdu une grande partie de leur volume depuis le début du siècle, et les "
    "chercheurs estiment que la fonte va encore s'accélérer pendant les prochaines décennies."
)
ENGLISH = "The glaciers of the Alps have lost much of their ice since the start of the century."


@pytest.mark.parametrize(
    ("raw", "cleaned"),
    [
        ("Itâ€™s 2Â°C in the cafÃ©", "It’s 2°C in the café"),
        ("\x1b[32mgreen\x1b[0m", "green"),
        ("São Paulo’s château", "São Paulo’s château"),
        ("ﬂood\u200b deﬁcit in Cura\u0063\u0327ao, CO₂", "flood deficit in Curaçao, CO₂"),
        ("One  \t two\xa0three\r\n\r\n\r\n  Four \rfive", "One two three\n\nFour\nfive"),
        ("See (https://example.org/a?b=1) or www.example.org/x now", "See or now"),
        ("<p>R&amp;D <b>rose</b></p> if a<b and c>d &copy=1", "R&D rose\nif a<b and c>d &copy=1"),
        ("Warm-\ning is long-\nterm, a long-term trend", "Warming is long-term, a long-term trend"),
        (
            "Rain fell.\nAdvertisement\n© 2020 A Paper\nWrite to desk@example.org\nIt stopped.",
            "Rain fell.\nIt stopped.",
        ),
        (
            "Copyright law has changed.\nRead moreover the rest.",
            "Copyright law has changed.\nRead moreover the rest.",
        ),
    ],
)
def test_repairs(raw, cleaned):
    assert clean(raw) == cleaned


@settings(derandomize=True, max_examples=200, deadline=None, database=None)
@given(st.text(st.characters() | st.sampled_from("ab -\n\0\r&;#<>\ud800\ufffe")))
def test_any_text_comes_out_storable_and_tidy(raw):
    text = clean(raw).encode().decode()
    assert text == text.strip()
    assert not any(fault in text for fault in ("\0", "\r", "\t", "  ", "\n\n\n", "\ufffe"))


def test_languages():
    assert identify_language(FRENCH) == "fr"
    assert (
        identify_language("Wind farms now supply more power than coal plants in several countries.") == "en"
    )
    assert remove_foreign_lines(f"{ENGLISH}\n\n{FRENCH}\n\n{ENGLISH}", "en") == f"{ENGLISH}\n\n{ENGLISH}"
