"""What the demo offers."""

import pytest

from hub_release.core.errors import InputError
from hub_release.space.choices import classifier_choices, mask_choices
from hub_release.space.snapshot import Snapshot
from tests.space.conftest import make_head

pytestmark = pytest.mark.long


def test_a_plain_serve_offers_only_encoders_that_train_in_about_a_minute():
    choices = {choice.name: choice for choice in classifier_choices(Snapshot.of_release(), {})}
    assert choices and not choices.keys() & {"soup", "distilbert/distilroberta-base"}
    for choice in choices.values():
        assert choice.needs_training and "first request trains it" in choice.cost
        assert "of 100 (F1)" in choice.quality


def test_a_model_without_a_head_for_masks_is_not_offered_for_them():
    snapshot = Snapshot.of_release()
    offered = {choice.name: choice.description for choice in mask_choices(snapshot)}
    assert "sentence-transformers/all-MiniLM-L6-v2" in snapshot.models.keys() - offered.keys()
    assert "MB" in offered["soup"] and "MB" in offered["google/bert_uncased_L-2_H-128_A-2"]


def test_a_users_classifier_is_the_default_and_a_users_encoder_is_refused(tiny_model, tmp_path):
    make_head(tiny_model, tmp_path / "mine")
    default, *_ = classifier_choices(Snapshot.of_release(), {"mine": str(tmp_path / "mine")})
    assert (default.name, default.needs_training) == ("mine", False) and "Toy" in default.quality
    with pytest.raises(InputError, match="hub-release train"):
        classifier_choices(Snapshot.of_release(), {"tiny": str(tiny_model)})
