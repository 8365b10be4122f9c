"""YAML files and folders that would hang, crash or be misread."""

import pytest
import yaml

from hub_release.core.errors import InputError
from hub_release.core.files import files_under
from hub_release.core.yaml_files import read_yaml
from tests.data.saving import write
from tests.support import run_cli

ALIASES = "a0: &a0 [x, x, x, x, x, x, x, x, x, x]\n" + "".join(
    f"a{n + 1}: &a{n + 1} [{', '.join([f'*a{n}'] * 10)}]\n" for n in range(9)
)


@pytest.mark.parametrize("as_written", [False, True])
@pytest.mark.parametrize(
    ("content", "message"),
    [
        (ALIASES, "line 5 .* over 100,000 values"),
        ("a: &a [*a]", "over 100,000 values"),
        ("a: " + "[" * 500 + "]" * 500, "more than 50 levels"),
        ("a: " + "[" * 400_000 + "]" * 400_000, "nest"),
        ("a: b\nwhen: 2024-02-30", "line 2 .*'2024-02-30' is no timestamp. If it is text, put it in quotes"),
        ("a: !!bool maybe", "'maybe' is no bool"),
        ("a: " + "1" * 5000, "is no int"),
        ("a: 1\nb: {c: 1, c: 2}", "line 2 .* 'c' appears twice"),
        ("a: " + "x" * 1_000_000, "over 1,000,000 characters"),
        ("- a", "must hold `key: value`"),
    ],
    ids=lambda value: value[:20],
)
def test_bad_yaml_gets_a_message(tmp_path, content, message, as_written):
    with pytest.raises(InputError, match=f"bad.yaml.*{message}"):
        read_yaml(write(tmp_path / "bad.yaml", content), as_written)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_yaml_is_read_as_pyyaml_reads_it_in_any_encoding(tmp_path, encoding):
    text = "base: &b {title: The café’s “plan”, n: 01}\r\n\r\nmine: {<<: *b, flags: [no, 1.5, null]}\n"
    assert read_yaml(write(tmp_path / "a.yaml", text.encode(encoding))) == yaml.safe_load(text)


def test_each_file_is_found_once_under_its_own_path_whatever_links_there_are(tmp_path):
    inside = [write(tmp_path / "top" / name, "x") for name in ("a.txt", "z/b.txt", "z/deep/c.txt")]
    write(tmp_path / "beside.txt", "not asked for")
    write(tmp_path / "shelf/d.txt", "x")
    links = {
        "z/up": "..",
        "z/deep/up": "../..",
        "above": "..",
        "alias": "z/deep",
        "shelf": "../shelf",
        "gone": "nowhere",
    }
    for link, target in links.items():
        (tmp_path / "top" / link).symlink_to(target)
    assert files_under(tmp_path / "top") == sorted([*inside, tmp_path / "top/shelf/d.txt"])


def test_help_shows_no_value_after_a_flag():
    for command in ([], ["predict"], ["pretrain"]):
        help_text = run_cli(*command, "--help").stdout
        assert "--help" in help_text and "<bool>" not in help_text


def test_output_survives_a_terminal_that_knows_only_ascii():
    assert "u03bb" in run_cli("list", env={"PYTHONIOENCODING": "ascii"}).stdout
