"""Notes that release 0.1.0 stored as sentences open as today's records."""

import json
from pathlib import Path

import pytest

from hub_release.artifacts.classifiers import TaskRecord
from hub_release.artifacts.notes import Note, card_texts, public_notes

LEAK = "Evaluating with --splits strict separates them."
FOLDS = "--folds 5 scores every row of a table."


@pytest.mark.parametrize(
    ("text", "advice", "public"),
    [
        (
            "1,200 of 3,000 test rows are also in training.",
            LEAK,
            "1,200 of 3,000 test rows are also in training.",
        ),
        (
            "3 of 6 test rows share a 'SECRET' with training.",
            LEAK,
            "3 of 6 test rows share a group with training.",
        ),
        ("A score on 40 test rows is rough.", "Label more rows.", "A score on 40 test rows is rough."),
        (
            "A score on 40 test rows, with under 5 of the class 'SECRET' and 2 more, is rough.",
            FOLDS,
            "At least one class has under 5 test rows.",
        ),
        (
            "The test split has no row of the class 'SECRET'.",
            "",
            "The test split has no row of one of the classes.",
        ),
        ("Rows were capped: train 40 of 400.", "", "Only a sample of the rows was used."),
        ("F1 is that of the class 'SECRET', which comes last in 'labels'.", "", None),
    ],
)
def test_a_stored_sentence_opens_whole_and_is_published_without_the_user_s_words(text, advice, public):
    sentence = f"{text} {advice}".strip()
    note = Note.model_validate(sentence)
    assert str(note) == sentence
    assert card_texts([note]) == [text]
    assert list(map(str, public_notes([note]))) == ([public] if public else [])
    assert Note.model_validate_json(note.model_dump_json()) == note


def test_stored_warnings_lose_their_task_s_name_and_equal_the_same_note_on_the_rows():
    content = json.loads((Path(__file__).parent / "stored/head.json").read_text())
    task = content["task"]
    content["warnings"] = [
        f"{task}: it does not beat TF-IDF.",
        f"{task}: a score on 9 test rows is rough. {FOLDS}",
    ]
    content["data"]["notes"] = [f"A score on 9 test rows is rough. {FOLDS}"]
    record = TaskRecord.model_validate(content)
    assert record.warnings == [Note.on("below-tfidf"), *record.data.notes]
    assert record.warning_lines[0] == f"{task}: It does not beat TF-IDF."


def test_a_note_without_its_topic_s_counts_is_refused():
    with pytest.raises(ValueError, match="counts"):
        Note(text="Some texts were cut.", topic="cut-texts", counts=(1,))
