"""The agent loop. It keeps no state of its own, so any process can go on with any run."""

from dataclasses import dataclass
from typing import Protocol

from agents.llm.model_errors import ModelError
from agents.messages import Reply


@dataclass(frozen=True)
class Limits:
    model_calls: int = 25
    seconds: float = 15 * 60

    def out_of_time(self) -> "LimitReached":
        minutes = self.seconds / 60
        return LimitReached("time_limit", f"The run reached its limit of {minutes:g} minutes.")


class LimitReached(Exception):
    def __init__(self, reason: str, message: str) -> None:
        super().__init__(message)
        self.reason = reason


class Host(Protocol):
    """Keeps a run's progress. A method may raise to pause or end the run."""

    @property
    def model_calls(self) -> int: ...

    @property
    def seconds_worked(self) -> float: ...

    def has_open_calls(self) -> bool: ...

    def make_next_call(self) -> None:
        """Give the oldest open tool call its result."""

    def ask_model(self, timeout: float) -> Reply: ...

    def plan(self, reply: Reply) -> None:
        """Record a reply whose tool calls are still to be made."""


def run(host: Host, limits: Limits) -> Reply:
    """Alternate between the model and its tools, and return the reply that calls none."""
    while True:
        seconds_left = limits.seconds - host.seconds_worked
        if seconds_left <= 0:
            raise limits.out_of_time()
        if host.has_open_calls():
            host.make_next_call()
            continue
        if host.model_calls >= limits.model_calls:
            raise LimitReached(
                "step_limit", f"The run reached its limit of {limits.model_calls} model calls."
            )
        try:
            reply = host.ask_model(timeout=seconds_left)
        except ModelError as error:
            if host.seconds_worked >= limits.seconds:
                raise limits.out_of_time() from error
            raise
        if not reply.tool_calls:
            return reply
        host.plan(reply)
