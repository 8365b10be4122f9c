import pytest
from typer.testing import CliRunner

from hub_release.cli.main import app
from hub_release.core.errors import InputError, StepError
from hub_release.hub.catalog import download
from hub_release.hub.publish import publish_study
from hub_release.hub.verify import verify_release


@pytest.fixture
def published(small_run, hub):
    publish_study(small_run, "lab", space="static")
    return small_run


def change_a_byte(hub, kind, name, path, position):
    files = hub.repos[kind, f"lab/demo-{name}"].files("v1.0")
    content = bytearray(files[path])
    content[position] ^= 1
    files[path] = bytes(content)


def problems_of(run, **options):
    checked = verify_release(run, "lab", **options)
    return {repo.repo_id.removeprefix("lab/demo-"): repo.problems for repo in checked if repo.problems}


def test_one_changed_byte_fails_whatever_file_it_is_in(published, hub):
    download("lab/demo-base@v1.0")  # a sound copy in the cache must not answer for the Hub
    result = next(name for name in hub.repos["dataset", "lab/demo-results"].files() if "sentiment/" in name)
    change_a_byte(hub, "model", "base", "model.safetensors", -4)  # too slight to show in the logits
    change_a_byte(hub, "model", "a-cx", "README.md", 200)
    change_a_byte(hub, "model", "a-lrd", "release.json", 28)
    change_a_byte(hub, "dataset", "results", result, 100)
    change_a_byte(hub, "space", "leaderboard", "index.html", 100)
    assert problems_of(published) == {
        "base": ["model.safetensors differs from the run's manifest"],
        "a-cx": ["README.md differs from its hash in release.json"],
        "a-lrd": ["release.json is missing, damaged or of another release"],
        "results": [f"{result} differs from the run's manifest"],
        "leaderboard": ["index.html differs from its hash in release.json"],
    }


def test_other_weights_and_missing_files_show_when_the_model_is_loaded(published, hub):
    base, cx, lrd = (hub.repos["model", f"lab/demo-{name}"].files() for name in ("base", "a-cx", "a-lrd"))
    lrd["model.safetensors"] = cx["model.safetensors"]
    del cx["model.safetensors"]
    base["notes.txt"] = b"added later"
    problems = problems_of(published)
    assert problems["base"] == ["notes.txt is not part of the release"]
    assert problems["a-cx"][0] == "model.safetensors is missing" and "cannot be loaded" in problems["a-cx"][1]
    assert "its logits differ from the original's" in problems["a-lrd"][1]


def test_a_missing_repository_fails_the_command_unless_it_was_left_out(published, hub):
    del hub.repos["space", "lab/demo-leaderboard"]
    command = ["verify", str(published), "--namespace", "lab", "--json"]
    failed = CliRunner().invoke(app, command)
    assert isinstance(failed.exception, StepError) and '"ok": false' in failed.stdout
    assert CliRunner().invoke(app, [*command, "--space", "none"]).exit_code == 0
    with pytest.raises(InputError, match="lab has no release v2"):
        verify_release(published, "lab", tag="v2")


@pytest.mark.parametrize(
    ("runtime", "says"),
    [
        (
            {"stage": "BUILD_ERROR", "errorMessage": "ResolutionImpossible"},
            "BUILD_ERROR: ResolutionImpossible",
        ),
        ({"stage": "BUILDING"}, "still building"),
        ({"stage": "SLEEPING"}, None),
    ],
)
def test_a_space_that_does_not_run_is_a_problem(published, hub, capsys, runtime, says):
    hub.repos["space", "lab/demo-leaderboard"].runtime = runtime
    problems = problems_of(published)
    assert says in problems["leaderboard"][0] if says else not problems
    publish_study(published, "lab", space="static")
    assert ("is uploaded, but" in capsys.readouterr().err) == bool(says)
