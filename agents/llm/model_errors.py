"""Turns whatever a provider or its client raised into one error that is safe to show."""

import os
import re
from collections.abc import Iterator
from enum import Enum

from agents.network.retry_after import seconds_to_wait
from agents.text import clip, storable

_LONGEST_MESSAGE = 400
_SECRET_VARIABLE = re.compile("KEY|TOKEN|SECRET|PASSWORD")
_SHORTEST_SECRET = 8
_CREDENTIAL = re.compile(
    r"\bsk-[\w*.-]{6,}|(?<=Bearer )\S{8,}|(?<=key=)[^\s&]+|(?<=://)[^\s/]+(?=@)"
)
_CLIENT_NOISE = re.compile(
    r"\b(?:litellm\.\w+|[A-Z]\w+Error): |\b\w+(?:Exception|TimeoutError) - "
    r"|(?<=Request timed out\.) Error_str: Request timed out\."
)


class Cause(Enum):
    """The values are shown to every user, where the provider's own words could be private."""

    UNAVAILABLE = "It cannot be reached, or answers with errors."
    TIMEOUT = "It does not answer in time."
    RATE_LIMIT = "The provider's rate limit has been reached."
    NO_CREDIT = "The account at the provider has no credit."
    NO_ACCESS = "The key is missing or refused, or the provider has no such model."
    BAD_ANSWER = "Its answer was unusable."
    OVERFLOW = "The request does not fit its window."
    REFUSED = "The request was refused."


_PERMANENT = (Cause.NO_CREDIT, Cause.NO_ACCESS, Cause.OVERFLOW, Cause.REFUSED)
_OF_ONE_REQUEST = (Cause.BAD_ANSWER, Cause.OVERFLOW, Cause.REFUSED)

# Statuses mislead: OpenAI reports an empty account as 429, and Anthropic as 400. So words come
# first, in this order.
_CAUSE_BY_WORDS = {
    Cause.NO_CREDIT: r"insufficient.(quota|balance|credits)|credit balance is too low"
    r"|billing.(hard.limit|not.active)|reached your specified (workspace )?API usage limits"
    r"|quota exceeded for metric\S* \S+ limit: 0\b",
    Cause.NO_ACCESS: r"missing \w* ?(api.key|credentials)|api.key (client option )?must be set"
    r"|API.key.(not valid|invalid|expired)|unable to locate credentials",
    Cause.REFUSED: r"request too large for",
    Cause.OVERFLOW: r"ContextWindowExceeded|context.length.exceeded|maximum context length"
    r"|prompt is too long|exceeds? the (available )?context|exceeds the maximum number of tokens",
    Cause.BAD_ANSWER: r"tool_use_failed|failed to (call a function|parse tool call)"
    r"|error parsing tool call|MALFORMED_(FUNCTION_CALL|RESPONSE)|repeating the same chunk",
}
_CAUSE_BY_STATUS = {
    **dict.fromkeys((401, 404), Cause.NO_ACCESS),
    402: Cause.NO_CREDIT,
    408: Cause.TIMEOUT,
    429: Cause.RATE_LIMIT,
    **dict.fromkeys((409, 425, 499), Cause.UNAVAILABLE),
}
# Gemini names its wait in the body.
_RETRY_DELAY = re.compile(r"retryDelay\W+([\d.]+)s")


class ModelError(Exception):
    def __init__(
        self,
        message: str,
        *,
        permanent: bool = False,
        retry_after: float | None = None,
        cause: Cause | None = None,
    ) -> None:
        super().__init__(message)
        self.cause = cause or (Cause.REFUSED if permanent else Cause.UNAVAILABLE)
        self.permanent = self.cause in _PERMANENT
        """The same request will fail again until somebody changes something."""
        self.retry_after = retry_after
        """Seconds that the provider asked to wait."""

    @property
    def model_is_down(self) -> bool:
        """Any other request would fail too."""
        return self.cause not in _OF_ONE_REQUEST

    @property
    def may_be_billed(self) -> bool:
        return self.cause in (Cause.TIMEOUT, Cause.BAD_ANSWER)


def explain(error: Exception, *, api_key: str) -> ModelError:
    said = " ".join(f"{each!r} {each} {getattr(each, 'body', '')}" for each in _chain(error))
    detail = str(error).partition("Traceback (most recent call last)")[0]
    detail = " ".join(_CLIENT_NOISE.sub("", _redact(detail, api_key)[:4000]).split())
    waits = [*_waits(error), *map(seconds_to_wait, _RETRY_DELAY.findall(said))]
    return ModelError(
        clip(
            storable(f"The model call failed ({type(error).__name__}): {detail}"), _LONGEST_MESSAGE
        ),
        cause=_cause(error, said),
        retry_after=next((wait for wait in waits if wait is not None), None),
    )


def _cause(error: Exception, said: str) -> Cause:
    for cause, words in _CAUSE_BY_WORDS.items():
        if re.search(words, said, re.IGNORECASE):
            return cause
    status = getattr(error, "status_code", None)
    # litellm reports an answer that lacks a field as a bad request.
    garbled = any(isinstance(each, KeyError) for each in _chain(error))
    if garbled or not isinstance(status, int) or not 400 <= status < 500:
        return Cause.UNAVAILABLE
    return _CAUSE_BY_STATUS.get(status, Cause.REFUSED)


def _redact(text: str, api_key: str) -> str:
    # Providers' own variables are a source of keys too.
    secrets = [
        value
        for name, value in os.environ.items()
        if _SECRET_VARIABLE.search(name) and len(value.strip()) >= _SHORTEST_SECRET
    ]
    for secret in sorted(filter(None, map(str.strip, [api_key, *secrets])), key=len, reverse=True):
        # A server that needs no key is given one such as "x", which is also a part of words.
        edge = "{}" if len(secret) >= _SHORTEST_SECRET else r"(?<!\w){}(?!\w)"
        text = re.sub(edge.format(re.escape(secret)), "[redacted]", text)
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
