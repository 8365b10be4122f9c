"""Chat requests to a server of the OpenAI protocol, retried with back-off."""

import json
import os
import random
import threading
from typing import Any, NamedTuple
from urllib.parse import urlsplit

from tenacity import (
    Retrying,
    retry_if_exception_type,
    sleep_using_event,
    stop_after_attempt,
    stop_when_event_set,
    wait_exponential,
)

from hub_release.core.errors import InputError
from hub_release.corpus.settings import Sampling, Server
from hub_release.readers.repair import replace_surrogates

FIRST_WAIT_SECONDS = 1.0
_MAX_WAIT_SECONDS = 60.0
_RETRIED_STATUSES = (408, 409, 429)  # and every status from 500


class Reply(NamedTuple):
    """What the model wrote, and why it stopped."""

    text: str
    finish_reason: str


class NoReplyError(Exception):
    """No usable reply came, though a later attempt may get one."""

    def __init__(self, cause: str, retry_after: str = "") -> None:
        super().__init__(cause)
        self.retry_after_seconds = float(retry_after) if retry_after.isdecimal() else 0.0


class ChatClient:
    """A connection to a chat server, which threads can share. Setting `stopping` ends all retries."""

    def __init__(self, url: str, server: Server, sampling: Sampling) -> None:
        import openai

        self._url = url
        self._server = server
        self._sampling = sampling
        address = urlsplit(url)
        self._client = openai.OpenAI(
            base_url=url if address.path.strip("/") else f"{url.rstrip('/')}/v1",
            api_key=os.environ.get("VLLM_API_KEY") or "none",  # never OPENAI_API_KEY, which is for OpenAI
            timeout=server.timeout_seconds,
            max_retries=0,  # its own retries don't cover a malformed reply, and cannot be cancelled
            # Clusters set a proxy, which cannot reach this machine's loopback.
            http_client=openai.DefaultHttpxClient(
                trust_env=address.hostname not in ("127.0.0.1", "localhost")
            ),
        )
        self.stopping = threading.Event()

    def close(self) -> None:
        """Close the connections."""
        self._client.close()

    def complete(self, system: str, prompt: str, seed: int) -> Reply:
        """Return the model's reply. Raise `NoReplyError` when the retries are used up."""
        retrying = Retrying(
            retry=retry_if_exception_type(NoReplyError),
            wait=_seconds_until_retry,
            stop=stop_after_attempt(self._server.retries + 1) | stop_when_event_set(self.stopping),
            sleep=sleep_using_event(self.stopping),
            reraise=True,
        )
        return retrying(self._request, system, prompt, seed)

    def _request(self, system: str, prompt: str, seed: int) -> Reply:
        import openai

        try:
            response = self._client.chat.completions.with_raw_response.create(
                model=self._server.model,
                messages=[{"role": "system", "content": system}, {"role": "user", "content": prompt}],
                temperature=self._sampling.temperature,
                top_p=self._sampling.top_p,
                max_completion_tokens=self._sampling.max_tokens,
                seed=seed,
                extra_body=self._server.extra_body,
            )
        except openai.APITimeoutError as error:
            raise NoReplyError(f"no reply within {self._server.timeout_seconds:g} s") from error
        except openai.APIConnectionError as error:
            raise NoReplyError(f"no connection ({error.__cause__})") from error
        except openai.APIStatusError as error:
            answer = f"status {error.status_code}, {' '.join(error.response.text.split()):.300}"
            if error.status_code >= 500 or error.status_code in _RETRIED_STATUSES:
                raise NoReplyError(answer, error.response.headers.get("retry-after", "")) from error
            raise InputError(
                f"The server at {self._url} refused a request for {self._server.model} ({answer}). "
                "Check the address, the model's name, 'extra_body' and VLLM_API_KEY."
            ) from error
        return _parse_reply(response.text)


def _seconds_until_retry(state: Any) -> float:
    """Double the wait at each attempt, and wait longer if the server asks for that."""
    # The jitter keeps requests that failed together from returning together.
    backoff = wait_exponential(FIRST_WAIT_SECONDS * random.uniform(0.75, 1.25))(state)
    return min(max(state.outcome.exception().retry_after_seconds, backoff), _MAX_WAIT_SECONDS)


def _parse_reply(body: str) -> Reply:
    try:
        choice: dict[str, Any] = json.loads(body)["choices"][0]
        text = choice["message"].get("content") or ""
        reason = choice["finish_reason"]
    except (ValueError, LookupError, TypeError, AttributeError) as error:
        raise NoReplyError(f"a reply that is not a chat completion: {body!r:.100}") from error
    # vLLM ends the requests in flight with "abort" when it shuts down.
    if not (isinstance(text, str) and isinstance(reason, str)) or reason in ("abort", "error"):
        raise NoReplyError(f"an unfinished reply: {body!r:.100}")
    return Reply(replace_surrogates(text), reason)
