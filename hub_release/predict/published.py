"""The task heads that were published beside a model on the Hub."""

from hub_release.core.models import LocalModel


def published_heads(model: LocalModel) -> list[LocalModel]:
    return []
