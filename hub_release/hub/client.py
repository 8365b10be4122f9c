"""Logging in to the Hub, and retrying its requests with backoff."""

from collections.abc import Callable, Mapping
from functools import partial
from time import sleep
from typing import Any, TypeVar

from huggingface_hub import HfApi, get_token
from huggingface_hub.errors import HfHubHTTPError, OfflineModeIsEnabled
from huggingface_hub.utils import httpx, parse_ratelimit_headers
from tenacity import RetryCallState, Retrying, retry_if_exception, stop_after_attempt, wait_exponential

from hub_release.core.errors import InputError, StepError
from hub_release.core.hub_errors import LOG_IN, hub_errors
from hub_release.core.progress import duration, say

Value = TypeVar("Value")
_BACKOFF = wait_exponential(max=300)
_LONGEST_RATE_LIMIT = 2 * 3600  # the quota of commits is counted by the hour


def log_in(purpose: str) -> tuple[HfApi, str]:
    """The client and the user's name. A missing token or network ends here, before any work."""
    if get_token() is None:
        raise InputError(f"A Hub token with write access is needed to {purpose}. {LOG_IN}")
    api = HfApi()
    return api, with_retries("your account", api.whoami, connected=False)["name"]


def with_retries(what: str, call: Callable[[], Value], connected: bool = True) -> Value:
    """Retry `call` with backoff through rate limits and passing faults. It must be safe to repeat.

    Unless the Hub has been `connected` to before, no answer means no network, and is not waited for.
    """

    def attempt() -> Value:
        try:
            return call()
        except Exception as error:
            raise _network_cause(error) or error  # noqa: B904 (it is raised with its own cause)

    def is_fault(error: BaseException) -> bool:
        status = _status(error)
        return status >= 500 if status else connected and _network_cause(error) is not None

    def announce(state: RetryCallState) -> None:
        say(f"  The Hub {_problem(state)} for {what}. Trying again in {duration(state.upcoming_sleep)}.")

    def give_up(state: RetryCallState) -> None:
        raise StepError(
            f"The Hub still {_problem(state)} for {what}. Run the same command again later: "
            "what has arrived is not sent twice."
        ) from _error(state)

    retrying = partial(Retrying, sleep=sleep, before_sleep=announce, retry_error_callback=give_up)
    through_faults = retrying(retry=retry_if_exception(is_fault), wait=_BACKOFF, stop=stop_after_attempt(7))
    through_limits = retrying(
        retry=retry_if_exception(lambda error: _status(error) == 429),
        wait=lambda state: _asked_wait(_error(state).response.headers) or _BACKOFF(state),
        stop=lambda state: state.idle_for + state.upcoming_sleep > _LONGEST_RATE_LIMIT,
    )
    with hub_errors(what):
        return through_limits(through_faults, attempt)


def _error(state: RetryCallState) -> Any:
    return state.outcome and state.outcome.exception()


def _status(error: BaseException) -> int | None:
    return error.response.status_code if isinstance(error, HfHubHTTPError) else None


def _problem(state: RetryCallState) -> str:
    status = _status(_error(state))
    return {None: "does not answer", 429: "limits requests"}.get(status, f"fails with status {status}")


def _network_cause(error: BaseException | None) -> Exception | None:
    """The client wraps a failed upload or download in errors of other kinds."""
    while error is not None and not isinstance(error, OfflineModeIsEnabled):
        if isinstance(error, HfHubHTTPError | httpx.TransportError | ConnectionError):
            return error
        error = error.__cause__
    return None


def _asked_wait(headers: Mapping[str, str]) -> int | None:
    """The RateLimit header comes with every answer, and is the reason only once nothing remains."""
    limit = parse_ratelimit_headers(headers)
    if limit and limit.remaining == 0:
        return limit.reset_in_seconds + 1
    retry_after = headers.get("Retry-After", "")
    return int(retry_after) if retry_after.isdecimal() else None
