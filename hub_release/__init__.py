"""Pretrain, merge, score and release a family of domain-adapted encoders.

The names in `__all__` are the public interface, and keep working in later releases. Everything in the
subpackages is internal.
"""

from importlib import import_module
from typing import Any

__version__ = "0.2.0"

# Each name is imported from its module on first use, since most of these modules load torch.
_MODULE_OF_NAME = {
    "list_models": "hub.catalog",
    "download": "hub.catalog",
    "load": "hub.catalog",
    "predict_documents": "predict.command",
    "train_classifier": "evaluation.training",
    "load_classifier": "classify.loading",
    "export_classifier": "classify.export",
    "evaluate_models": "evaluation.evaluation",
    "audit_tasks": "evaluation.audit",
    "load_results": "artifacts.results",
    "compare_models": "analysis.compare",
    "plan_study": "study.commands",
    "run_study": "study.commands",
    "curate_corpus": "study.standalone",
    "synthesize_corpus": "study.standalone",
    "pretrain_model": "study.standalone",
    "merge_models": "study.standalone",
    "publish_study": "hub.publish",
    "publish_model": "hub.publish",
    "verify_model": "hub.verify",
    "verify_release": "hub.verify",
    "submit_results": "hub.submit",
    "Runtime": "encoder.runtime",
    "HubReleaseError": "core.errors",
    "InputError": "core.errors",
    "StepError": "core.errors",
}
__all__ = list(_MODULE_OF_NAME)


def __getattr__(name: str) -> Any:
    if name not in _MODULE_OF_NAME:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULE_OF_NAME[name]}"), name)


def __dir__() -> list[str]:
    return [*__all__, "__version__"]
