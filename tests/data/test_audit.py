import json
import random

import pytest
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from hub_release.core.bundled import bundled
from hub_release.core.errors import InputError
from hub_release.evaluation.audit import Truncation, audit_tasks
from hub_release.tasks.leakage import linked_rows, similar_rows
from hub_release.tasks.loading import load_task
from hub_release.tasks.suites import suite_tasks
from hub_release.tasks.words import split_words
from tests.data.saving import labelled, make_task, save
from tests.support import run_cli

LONG_TEXT = " ".join(f"word{index}" for index in range(40))


@pytest.fixture(scope="module")
def tokenizer(tmp_path_factory):
    """Save a tokenizer of whole words and two special tokens, with a limit that the audit must ignore."""
    words = Tokenizer(models.WordLevel({"?": 0, "[": 1, "]": 2}, unk_token="?"))
    words.pre_tokenizer = pre_tokenizers.WhitespaceSplit()
    words.post_processor = processors.BertProcessing(("]", 2), ("[", 1))
    words.enable_truncation(8)
    folder = tmp_path_factory.mktemp("tokenizer")
    words.save(str(folder / "tokenizer.json"))
    return str(folder)


def test_planted_problems_are_counted(tmp_path, tokenizer):
    header = ["text", "label", "doc"]
    tables = {
        "train": [header, ["Seen twice", 0, "a"], [LONG_TEXT, 1, "b"], ["Torn", 0, "c"], ["torn", 1, "c"]],
        "validation": [header, ["held out", 1, "d"]],
        "test": [
            header,
            ["SEEN  twice", 0, "a"],
            ["held out", 0, "e"],
            [f"{LONG_TEXT} more", 1, "f"],
            ["new", 0, "g"],
        ],
    }
    [audit] = audit_tasks(
        [make_task(tmp_path, tables, group="doc")], None, tokenizer=tokenizer, max_length=42
    )
    assert (audit.test_rows, audit.test_rows_in_train, audit.near_duplicates_in_train) == (4, 2, 1)
    assert (audit.same_group_in_train, audit.conflicting_texts) == (1, 2)
    assert audit.class_counts["test"] == {"no": 3, "yes": 1}
    assert audit.truncation == Truncation(max_length=42, rows=1, test_rows=1, longest=43)
    assert audit.authors_scripts is None


def test_a_leak_counts_even_if_its_row_went_to_validation(tmp_path, tokenizer):
    table = labelled([0, 1] * 20)
    [audit] = audit_tasks([make_task(tmp_path, {"train": table, "test": table})], None, tokenizer=tokenizer)
    assert audit.test_rows_in_train == 40


@pytest.mark.parametrize("seed", range(5))
def test_near_duplicates_are_those_that_comparing_every_pair_finds(seed):
    generator = random.Random(seed)
    originals = [generator.choices("abcdefgh", k=generator.randint(3, 60)) for _ in range(12)]

    def edited():
        words = list(generator.choice(originals))
        for _ in range(generator.randint(0, 3)):
            words.insert(generator.randrange(len(words) + 1), "x")
        return generator.choice(["who", "why"]), " ".join(words)

    def are_near(one, other):
        first, second = (
            {tuple(text.split()[start : start + 3]) for start in range(len(text.split()) - 2)}
            for _, text in (one, other)
        )
        return one[0] == other[0] and 5 * len(first & second) >= 4 * len(first | second)

    rows = [edited() for _ in range(40)]
    others = [edited() for _ in range(40)]
    pairs = [(i, j) for i, row in enumerate(rows) for j, other in enumerate(others) if are_near(row, other)]
    assert 0 < len({i for i, _ in pairs}) < 40
    assert similar_rows(rows, others) == {i for i, _ in pairs}
    assert similar_rows(others, rows) == {j for _, j in pairs}


def test_the_authors_scripts_overlap_on_a_table_of_the_published_size(tmp_path, tokenizer):
    # This split needs no labels, so any 2,200 rows give the overlap that the real ones do.
    rows = [[f"row {row}", row % 2, 0, 0, row % 2] for row in range(2200)]
    save(
        tmp_path / "benchmarks/wfb_nature",
        "train",
        [["text", "Water", "Forest", "Biodiversity", "Nature"], *rows],
    )
    [audit] = audit_tasks([load_task("wfb")], tmp_path, tokenizer=tokenizer)
    assert (audit.authors_scripts.scored_rows, audit.authors_scripts.scored_rows_in_train) == (440, 346)
    assert (audit.test_rows, audit.test_rows_in_train) == (220, 0)


def test_strict_splits_leave_no_overlap(tokenizer):
    tasks = [load_task(name) for name in suite_tasks()]
    demo = bundled("training/demo")
    assert audit_tasks(tasks[:1], demo, "paper", tokenizer)[0].same_group_in_train > 0
    for audit in audit_tasks(tasks, demo, "strict", tokenizer):
        assert not (audit.test_rows_in_train or audit.near_duplicates_in_train or audit.same_group_in_train)


def test_tasks_are_given_by_name_or_file_and_may_not_share_a_name(tmp_path, tokenizer):
    demo = str(bundled("training/demo"))
    [audit] = audit_tasks(["sentiment", "sentiment"], demo, tokenizer=tokenizer)
    assert audit.task == "sentiment"
    (tmp_path / "twin.yaml").write_text("extends: sentiment\nlocal: climate_detection\n")
    with pytest.raises(InputError, match="also called 'sentiment'"):
        audit_tasks(["sentiment", tmp_path / "twin.yaml"], demo, tokenizer=tokenizer)


def test_a_named_tokenizer_must_be_readable(tmp_path):
    with pytest.raises(InputError, match="cannot be loaded as a tokenizer"):
        audit_tasks([], None, tokenizer=str(tmp_path))


def test_the_command_works_offline_without_a_tokenizer(tmp_path):
    make_task(tmp_path, {split: labelled([0, 1, 1]) for split in ("train", "validation", "test")})
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "cache")}
    process = run_cli("audit", "--task", tmp_path / "task.yaml", "--json", env=offline)
    [audit] = json.loads(process.stdout)["tasks"]
    assert (audit["task"], audit["test_rows"], audit["test_rows_in_train"]) == ("claims", 3, 3)
    assert audit["truncation"] is None and "Truncation is not measured" in process.stderr
    assert "3 (100.0%)" in run_cli("audit", "--task", tmp_path / "task.yaml", env=offline).stdout


def test_unknown_splits_are_refused():
    with pytest.raises(InputError, match="no splits 'strikt'"):
        audit_tasks(["tcfd"], bundled("training/demo"), splits="strikt")


@pytest.mark.parametrize("first_letter", ["一", "ぁ", "ก"])
def test_near_duplicates_are_found_in_a_script_without_spaces(first_letter):
    generator = random.Random(0)
    letters = [chr(ord(first_letter) + offset) for offset in range(40)]
    originals = [("".join(generator.choices(letters, k=60)), None) for _ in range(10)]
    copies = [(text + letters[0], None) for text, _ in originals[:5]]
    assert similar_rows(originals, copies) == set(range(5))
    assert linked_rows(originals + copies) == [*range(10), *range(5)]


def test_a_few_such_characters_in_a_spaced_text_stay_one_word():
    assert split_words("act on 气候变化 now 🌍") == ["act", "on", "气候变化", "now"]
