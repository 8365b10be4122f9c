"""The Hub's client, with the patience that a release of many repositories needs."""

from collections.abc import Callable, Mapping
from time import sleep
from typing import TypeVar

from huggingface_hub import HfApi, get_token
from huggingface_hub.errors import HfHubHTTPError, OfflineModeIsEnabled
from huggingface_hub.utils import httpx, parse_ratelimit_headers

from hub_release.core.errors import InputError, StepError
from hub_release.core.hub_errors import LOG_IN, hub_errors
from hub_release.core.progress import duration, say

Value = TypeVar("Value")
_FAULT_WAITS = (1, 2, 4, 8, 16, 32)
_LONGEST_RATE_LIMIT = 2 * 3600  # the quota of commits is counted by the hour


def log_in(purpose: str) -> tuple[HfApi, str]:
    """The client and the user's name. A missing token or network ends here, before any work."""
    if get_token() is None:
        raise InputError(f"A Hub token with write access is needed to {purpose}. {LOG_IN}")
    api = HfApi()
    return api, with_retries("your account", api.whoami, connected=False)["name"]


def with_retries(what: str, call: Callable[[], Value], connected: bool = True) -> Value:
    """Repeat `call` through rate limits and passing faults. It must be safe to repeat after it took effect.

    Unless the Hub has been `connected` to before, no answer means no network, and is not waited for.
    """
    fault_waits, limited_for = iter(_FAULT_WAITS), 0
    with hub_errors(what):
        while True:
            try:
                return call()
            except Exception as error:
                cause = _network_cause(error)
                if cause is None:
                    raise
            response = cause.response if isinstance(cause, HfHubHTTPError) else None
            if response is None and connected:
                problem, wait = "does not answer", next(fault_waits, None)
            elif response is not None and response.status_code >= 500:
                problem, wait = f"fails with status {response.status_code}", next(fault_waits, None)
            elif response is not None and response.status_code == 429:
                seconds = _asked_wait(response.headers) or min(limited_for + 1, 300)
                limited_for += seconds
                problem, wait = "limits requests", seconds if limited_for <= _LONGEST_RATE_LIMIT else None
            else:
                raise cause
            if wait is None:
                raise StepError(
                    f"The Hub still {problem} for {what}. Run the same command again later: "
                    "what has arrived is not sent twice."
                ) from cause
            say(f"  The Hub {problem} for {what}. Trying again in {duration(wait)}.")
            sleep(wait)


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
