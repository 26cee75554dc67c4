"""Turns whatever a provider or its client raised into one error that is safe to show."""

import os
import re
from collections.abc import Iterator

from agents.retry_after import seconds_to_wait
from agents.text import clip, storable

_LONGEST_MESSAGE = 400
_PASSING_REFUSALS = (408, 409, 425, 429, 499)
_SECRET_VARIABLE = re.compile("KEY|TOKEN|SECRET|PASSWORD")
_SHORTEST_SECRET = 8
_CREDENTIAL = re.compile(
    r"\bsk-[\w*.-]{6,}|(?<=Bearer )\S{8,}|(?<=key=)[^\s&]+|(?<=://)[^\s/]+(?=@)"
)
_CLIENT_PREFIX = re.compile(r"\b(?:litellm\.\w+|[A-Z]\w+Error): |\b\w+Exception - ")


class ModelError(Exception):
    def __init__(
        self, message: str, *, permanent: bool = False, retry_after: float | None = None
    ) -> None:
        super().__init__(message)
        self.permanent = permanent
        """The same request will fail again until somebody changes something."""
        self.retry_after = retry_after
        """Seconds that the provider asked to wait."""


def explain(error: Exception, *, api_key: str) -> ModelError:
    status = getattr(error, "status_code", None)
    refused = isinstance(status, int) and 400 <= status < 500
    # litellm reports an answer that lacks a field as a bad request.
    garbled = any(isinstance(cause, KeyError) for cause in _chain(error))
    detail = str(error).partition("Traceback (most recent call last)")[0]
    detail = " ".join(_CLIENT_PREFIX.sub("", _redact(detail, api_key)[:4000]).split())
    return ModelError(
        clip(
            storable(f"The model call failed ({type(error).__name__}): {detail}"), _LONGEST_MESSAGE
        ),
        permanent=refused and not garbled and status not in _PASSING_REFUSALS,
        retry_after=next(filter(lambda wait: wait is not None, _waits(error)), None),
    )


def _redact(text: str, api_key: str) -> str:
    # Providers' own variables are a source of keys too.
    secrets = [
        value
        for name, value in os.environ.items()
        if _SECRET_VARIABLE.search(name) and len(value.strip()) >= _SHORTEST_SECRET
    ]
    for secret in sorted(filter(None, map(str.strip, [api_key, *secrets])), key=len, reverse=True):
        text = text.replace(secret, "[redacted]")
    return _CREDENTIAL.sub("[redacted]", text)


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    while error is not None:
        yield error
        error = error.__context__


def _waits(error: Exception) -> Iterator[float | None]:
    """Which exception in the chain keeps the response's headers depends on the provider."""
    for cause in _chain(error):
        for headers in (
            getattr(cause, "litellm_response_headers", None),
            getattr(getattr(cause, "response", None), "headers", None),
        ):
            if headers and (value := headers.get("retry-after")):
                yield seconds_to_wait(value)
