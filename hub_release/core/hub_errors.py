"""The Hub client's errors: which ones to retry, the retry loop, and messages that name cause and remedy."""

import re
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from time import sleep
from typing import TypeVar

from hub_release.core.errors import HubReleaseError, InputError, StepError, first_line
from hub_release.core.progress import format_duration, say

LOG_IN = "Run `hf auth login`, or set HF_TOKEN."
HUB_ID = re.compile(r"\w[\w.-]*/\w[\w.-]*")
_OUTAGE_WAITS = (15, 30, 60, 120, 240)  # in seconds, about eight minutes in all
_DEFAULT_RATE_LIMIT_WAIT = 60
_LONGEST_RATE_LIMIT = 2 * 3600  # the quota of commits is counted by the hour

Response = TypeVar("Response")


def network_cause(error: BaseException | None) -> BaseException | None:
    """Find the HTTP or connection error behind `error`, which the client may have wrapped in another kind."""
    from huggingface_hub.errors import HfHubHTTPError
    from huggingface_hub.utils import httpx

    if error is None:
        return None
    if isinstance(error, HfHubHTTPError | httpx.TransportError | ConnectionError) or _is_broken_transfer(
        error
    ):
        return error
    return network_cause(error.__cause__)


def http_status(error: BaseException) -> int | None:
    """Return the status of the Hub's response behind `error`, or None if there was no response."""
    from huggingface_hub.errors import HfHubHTTPError

    cause = network_cause(error)
    return cause.response.status_code if isinstance(cause, HfHubHTTPError) else None


def is_server_fault(error: BaseException) -> bool:
    """Return whether the Hub answered with a rate limit or a server error."""
    status = http_status(error)
    return status is not None and (status == 429 or status >= 500)


def is_network_fault(error: BaseException) -> bool:
    """Return whether the error may pass with time: a server fault, or a request that got no response."""
    from huggingface_hub import is_offline_mode

    if is_offline_mode() or network_cause(error) is None:
        return False
    return http_status(error) is None or is_server_fault(error)


def _is_broken_transfer(error: BaseException) -> bool:
    """Return whether a Xet download failed part of the way."""
    # Xet has no error class of its own, so its RuntimeError is recognised by where it was raised.
    functions = (frame.f_code.co_name for frame, _ in traceback.walk_tb(error.__traceback__))
    timed_out = type(error) is TimeoutError  # a file lock's timeout is a subclass, and does not count
    return timed_out or (isinstance(error, RuntimeError) and "xet_get" in functions)


def describe_fault(error: BaseException) -> str:
    """Describe a network fault in words that follow "The Hub"."""
    status = http_status(error)
    return {None: "does not answer", 429: "limits requests"}.get(status, f"fails with status {status}")


def retry(
    request: Callable[[], Response], is_transient: Callable[[BaseException], bool] = _is_broken_transfer
) -> Response:
    """Call `request` until it succeeds: for about eight minutes of outage, and two hours of rate limits.

    Only errors for which `is_transient` holds are retried. The default does not wait for a missing network.
    """
    outage_waits = iter(_OUTAGE_WAITS)
    rate_limited_seconds = 0
    while True:
        try:
            return request()
        except Exception as error:
            if not is_transient(error):
                raise
            if http_status(error) == 429:
                wait = _rate_limit_wait(error)
                rate_limited_seconds += wait
            else:
                wait = next(outage_waits, 0)
            if not wait or rate_limited_seconds > _LONGEST_RATE_LIMIT:
                raise
            say(f"  The Hub {describe_fault(error)}. Trying again in {format_duration(wait)}.")
        sleep(wait)


def _rate_limit_wait(error: BaseException) -> int:
    """Return the seconds that the Hub's response of status 429 asks us to wait."""
    from huggingface_hub.utils import parse_ratelimit_headers

    headers: Mapping[str, str] = network_cause(error).response.headers  # type: ignore[union-attr]
    # The RateLimit header comes with every response, so it is the reason only once no request remains.
    limit = parse_ratelimit_headers(headers)
    if limit and limit.remaining == 0:
        return limit.reset_in_seconds + 1
    retry_after = headers.get("Retry-After", "")
    return max(int(retry_after), 1) if retry_after.isdecimal() else _DEFAULT_RATE_LIMIT_WAIT


@contextmanager
def hub_errors(what: str) -> Iterator[None]:
    """Turn the Hub client's errors into ours. `what` reads like "the model owner/name"."""
    try:
        yield
    except Exception as error:
        translated = _translate(error, what)
        if translated is None:
            raise
        raise translated from error


def _translate(error: Exception, what: str) -> HubReleaseError | None:
    """Return our error for one of the Hub client's, or None for an error of any other kind."""
    from huggingface_hub import constants, errors
    from huggingface_hub.utils import httpx

    not_cached = (errors.RevisionResolutionError, errors.LocalEntryNotFoundError)
    if isinstance(error, not_cached) and isinstance(error.__cause__, errors.HfHubHTTPError):
        error = error.__cause__  # the Hub did answer
    messages = {
        errors.LocalTokenNotFoundError: f"A Hub token is needed for {what}. {LOG_IN}",
        errors.HFValidationError: f"The name of {what} is not one that the Hub accepts. {error}",
        errors.GatedRepoError: f"Access to {what} is gated. Accept its terms on the Hub. {LOG_IN}",
        errors.RepositoryNotFoundError: (
            f"The Hub does not have {what}, or it is private. Check the name. If it is private: {LOG_IN}"
        ),
        errors.RevisionNotFoundError: (
            f"The Hub has no such revision of {what}. Check the tag, branch or commit."
        ),
    }
    for error_class, message in messages.items():  # a subclass comes before its base
        if isinstance(error, error_class):
            return InputError(message)
    if isinstance(error, errors.HfHubHTTPError):
        status = error.response.status_code
        answer = f"{status}, {error.server_message or error.response.reason_phrase}".rstrip(".")
        if status in (401, 403):
            return InputError(f"The Hub refused access to {what} ({answer}). Check the name. {LOG_IN}")
        if is_server_fault(error):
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
    if _is_broken_transfer(error):
        cause = first_line(error) or "it timed out"
        return StepError(f"The download of {what} broke off ({cause}). Run again: finished files are kept.")
    return None
