"""The names that the manual has given to users."""

import typer

import hub_release
from hub_release.cli.main import app

COMMANDS = """
    audit compare curate download evaluate init list merge plan predict pretrain publish report run serve
    submit synthesize train verify
"""
PYTHON = """
    HubReleaseError InputError Runtime StepError audit_tasks compare_models curate_corpus download
    evaluate_models list_models load load_results merge_models plan_study predict_documents pretrain_model
    publish_model publish_study run_study submit_results synthesize_corpus train_classifier verify_model
    verify_release
"""


def test_the_documented_commands_exist():
    assert set(COMMANDS.split()) <= set(typer.main.get_command(app).commands)


def test_the_documented_python_names_can_be_called():
    for name in PYTHON.split():
        assert name in hub_release.__all__ and callable(getattr(hub_release, name))
