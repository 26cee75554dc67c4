"""The sources whose events nobody posts: navi makes or fetches them itself."""

from typing import Any, NoReturn

from synapse_app.wire.body import text_at
from synapse_app.wire.scheme import Scheme
from synapse_app.wire.titles import labelled, one_line
from synapse_app.wire.types import AuthenticationFailed, Options

_NEWS = {"expectation.missed": "Missed", "expectation.recovered": "Came again"}


class Unposted(Scheme):
    def _refuse(self, *args: Any, **kwargs: Any) -> NoReturn:
        raise AuthenticationFailed("wrong_format", "This target has no webhook.")

    verify = parse = sender_headers = sample_payload = _refuse


class Clock(Unposted):
    name = "clock"
    label = "navi's clock"
    hint = "Schedules, follow-ups and expectations make these events."

    def title(self, envelope: dict[str, Any]) -> str:
        """By its name alone, a missed backup would read as one that came."""
        news = _NEWS.get(text_at(envelope, "event_type"), "")
        return one_line(labelled(news, super().title(envelope)))

    def describe(self, payload: Any) -> str:
        return text_at(payload, "name")

    def resolving_types(self, event_type: str, options: Options) -> tuple[str, ...]:
        return ("expectation.recovered",) if event_type.startswith("expectation.") else ()
