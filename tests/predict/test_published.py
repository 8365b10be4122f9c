import csv

import pytest

from hub_release.artifacts.classifiers import ClassifierRecord
from hub_release.artifacts.layout import Layout
from hub_release.predict.command import predict_documents
from tests.hub.stand_in import StandIn
from tests.support import run_cli

pytestmark = pytest.mark.long


def test_a_published_model_brings_its_published_heads(demo_run, tmp_path):
    layout = Layout(demo_run)
    study = layout.study()
    variant = next(iter(study.heads))
    report = tmp_path / "report.txt"
    report.write_text("Floods threaten two of our plants.\n\nThe board met four times.")
    predict_documents(layout.checkpoint(variant), [report], tmp_path / "local")

    with StandIn() as hub:
        environment = hub.environment(tmp_path / "home")
        run_cli("publish", demo_run, "--namespace", "maintainer", "--tag", "v2.0", env=environment)
        model = f"maintainer/{study.name}-{variant}"
        stdout = run_cli("predict", model, report, "--out", tmp_path / "hub", env=environment).stdout

    assert (
        stdout.count("Trained on")
        == len(ClassifierRecord.of(layout.heads(variant) / "classifier").tasks)
        == 4
    )
    local, published = (
        list(csv.DictReader((tmp_path / out / "paragraphs.csv").read_text().splitlines()))
        for out in ("local", "hub")
    )
    assert published == local
