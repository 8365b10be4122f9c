"""Logs in to the Hub, and makes the requests of `publish`, `verify` and `submit`."""

from collections.abc import Callable

from huggingface_hub import HfApi, get_token

from hub_release.core.errors import InputError, StepError
from hub_release.core.hub_errors import (
    LOG_IN,
    Response,
    describe_fault,
    hub_errors,
    is_network_fault,
    is_server_fault,
    network_cause,
    retry,
)


def log_in(purpose: str) -> tuple[HfApi, str]:
    """Return the client and the user's name. Without a token or a network, this fails before any work."""
    if get_token() is None:
        raise InputError(f"A Hub token with write access is needed to {purpose}. {LOG_IN}")
    api = HfApi()
    return api, call_hub("your account", api.whoami, connected=False)["name"]


def call_hub(what: str, request: Callable[[], Response], connected: bool = True) -> Response:
    """Make a request that is safe to repeat, retry it through faults, and turn its errors into ours.

    Args:
        what: The subject of messages, such as "the model owner/name".
        connected: The Hub has answered before. If not, silence means no network, which is not waited for.
    """
    is_transient = is_network_fault if connected else is_server_fault
    with hub_errors(what):
        try:
            return retry(request, is_transient)
        except Exception as error:
            if is_transient(error):
                raise StepError(
                    f"The Hub still {describe_fault(error)} for {what}. Run the same command again later: "
                    "what has arrived is not sent twice."
                ) from error
            raise network_cause(error) or error  # noqa: B904 (it keeps the cause that it has)
