"""The Hub client's errors, as messages that name the cause and the remedy."""

import re
from collections.abc import Iterator
from contextlib import contextmanager

from hub_release.core.errors import HubReleaseError, InputError, StepError

LOG_IN = "Run `hf auth login`, or set HF_TOKEN."
HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")


@contextmanager
def hub_errors(what: str) -> Iterator[None]:
    """Turn the Hub client's errors into ours. `what` reads like "the model owner/name"."""
    try:
        yield
    except Exception as error:
        ours = _explain(error, what)
        if ours is None:
            raise
        raise ours from error


def _explain(error: Exception, what: str) -> HubReleaseError | None:
    from huggingface_hub import constants, errors
    from huggingface_hub.utils import httpx

    not_cached = (errors.RevisionResolutionError, errors.LocalEntryNotFoundError)
    if isinstance(error, not_cached) and isinstance(error.__cause__, errors.HfHubHTTPError):
        error = error.__cause__  # the Hub did answer
    if isinstance(error, errors.LocalTokenNotFoundError):
        return InputError(f"A Hub token is needed for {what}. {LOG_IN}")
    if isinstance(error, errors.HFValidationError):
        return InputError(f"The name of {what} is not one that the Hub accepts. {error}")
    if isinstance(error, errors.GatedRepoError):
        return InputError(f"Access to {what} is gated. Accept its terms on the Hub. {LOG_IN}")
    if isinstance(error, errors.RepositoryNotFoundError):
        return InputError(
            f"The Hub does not have {what}, or it is private. Check the name. If it is private: {LOG_IN}"
        )
    if isinstance(error, errors.RevisionNotFoundError):
        return InputError(f"The Hub has no such revision of {what}. Check the tag, branch or commit.")
    if isinstance(error, errors.HfHubHTTPError):
        status = error.response.status_code
        answer = f"{status}, {error.server_message or error.response.reason_phrase}".rstrip(".")
        if status in (401, 403):
            return InputError(f"The Hub refused access to {what} ({answer}). Check the name. {LOG_IN}")
        if status == 429 or status >= 500:
            return StepError(f"The Hub cannot serve {what} now ({answer}). Run again later.")
        return InputError(f"The Hub refused the request for {what} ({answer}).")
    if isinstance(error, (*not_cached, ConnectionError, httpx.TransportError)):
        cause = (
            "HF_HUB_OFFLINE is set" if constants.HF_HUB_OFFLINE else f"{constants.ENDPOINT} does not answer"
        )
        return InputError(
            f"Cannot reach {what}: {cause}. Go online, or see `hub-release download --help` "
            "to prepare a machine that is offline."
        )
    return None
