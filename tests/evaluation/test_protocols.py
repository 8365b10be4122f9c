import pytest

from hub_release.classify.protocols import load_protocol, seed_list, with_options
from hub_release.core.errors import InputError
from tests.evaluation.made_up import write_yaml


def test_the_paper_protocol_has_the_papers_settings():
    paper = load_protocol("paper")
    assert (paper.learning_rate, paper.batch_size, paper.epochs, paper.max_length) == (4e-5, 64, 10, 512)
    assert (paper.weight_decay, paper.max_gradient_norm, paper.warmup_share, paper.patience) == (
        0.01,
        1,
        0,
        None,
    )
    assert seed_list(paper) == [42, 123, 456]
    assert len(seed_list(paper, 10)) == 10


def test_the_probe_runs_once_whatever_is_asked():
    assert seed_list(load_protocol("probe"), 10) == [0]


def test_only_settings_that_change_a_run_change_the_hash(tmp_path):
    paper = load_protocol("paper").record.hash
    same = write_yaml(tmp_path / "same.yaml", extends="paper", name="ours", seeds=[1, 2])
    other = write_yaml(tmp_path / "other.yaml", extends="same.yaml", learning_rate="2e-5")
    assert load_protocol(same).record.hash == paper
    assert load_protocol(other).record.hash != paper
    assert (load_protocol(other).name, seed_list(load_protocol(other))) == ("other", [1, 2])


def test_other_settings_never_carry_a_bundled_name(tmp_path):
    assert (
        load_protocol(write_yaml(tmp_path / "paper.yaml", extends="paper", epochs=1)).name == "paper-custom"
    )
    assert with_options(load_protocol("paper"), 2).name == "paper-2-epoch"
    assert with_options(load_protocol("paper"), 10).name == "paper"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ({"extends": "paper", "epoch": 2}, "unknown key 'epoch'. Did you mean 'epochs'"),
        ({"extends": "probe", "epochs": 2}, "unknown key 'epochs'"),
        ({"epochs": 2}, "extends: paper"),
        ({"extends": "papers"}, "Did you mean 'paper'"),
        ({"extends": "mine.yaml"}, "extends itself"),
        ({"extends": "paper", "learning_rate": float("nan")}, "learning_rate"),
        ({"extends": "paper", "seeds": [1, 1]}, "must all differ"),
        ({"extends": "probe", "max_length": 2}, "max_length"),
    ],
)
def test_a_bad_file_is_explained(tmp_path, content, message):
    with pytest.raises(InputError, match=message):
        load_protocol(write_yaml(tmp_path / "mine.yaml", **content))


def test_a_narrow_model_gets_more_epochs_unless_the_user_gives_their_number(tmp_path):
    fast = load_protocol("fast")
    assert [fast.epochs_for(2000, width) for width in (1024, 768, 384, 128)] == [3, 3, 5, 12]
    explicit = load_protocol(write_yaml(tmp_path / "mine.yaml", extends="fast", epochs=5))
    assert explicit.epochs_for(2000, 128) == 5 and with_options(fast, epochs=3).epochs_for(20, 128) == 3
