"""What a tool is, and how a model's call of one becomes a result that the model can read."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import jsonschema
from referencing import Registry
from referencing.exceptions import Unresolvable

from agents.text import clip, parse_json, storable

MAX_RESULT_LENGTH = 50_000

Arguments = dict[str, Any]


class ToolError(Exception):
    """A failure to tell the model about. Its message must hold no secret."""


class OutcomeUnknown(ToolError):
    """The action was sent and no answer came, so repeating it could do it twice."""


@dataclass(frozen=True)
class Result:
    text: str
    is_error: bool = False
    follow_up: Callable[[], str] | None = None
    """For an atomic tool: called after its commit, and returns a more exact text."""

    def storable(self) -> "Result":
        text = storable(self.text)
        if len(text) > MAX_RESULT_LENGTH:
            text = f"{text[:MAX_RESULT_LENGTH]}\n[{len(text) - MAX_RESULT_LENGTH} characters cut]"
        return replace(self, text=text)


@dataclass(frozen=True)
class Consent:
    """What to ask the user before a risky call."""

    summary: str
    scope: str = ""
    """What "allow always" covers. Empty means every call of the tool."""
    diff: str = ""
    basis: str = ""
    """Names the state that the question rests on. If that changes, the answer is void."""
    connection_id: int | None = None
    """The host or server that the call acts on. The question and any grant end with it."""


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: dict[str, Any]
    """A JSON Schema."""
    run: Callable[[Arguments], str | Result]
    atomic: bool = False
    """It touches only the database, so it can commit together with its result."""
    consent: Callable[[Arguments], Consent | None] = lambda arguments: None

    def parse(self, source: str) -> Arguments:
        try:
            arguments = parse_json(source.strip() or "{}")
        except ValueError as error:
            raise ToolError(f"The arguments are not valid JSON: {error}") from error
        if not isinstance(arguments, dict):
            raise ToolError("The arguments must be a JSON object.")
        try:
            return self._validated(arguments)
        except Unresolvable:
            return arguments  # a flaw in a foreign schema; its server will judge the call

    def _validated(self, arguments: Arguments) -> Arguments:
        # The empty registry keeps a foreign schema's $ref from being fetched.
        validator = jsonschema.Draft202012Validator(self.parameters, registry=Registry())
        if not validator.is_valid(arguments):
            # Models often send null for a parameter that they mean to leave out.
            required = self.parameters.get("required", ())
            arguments = {k: v for k, v in arguments.items() if v is not None or k in required}
        if problem := jsonschema.exceptions.best_match(validator.iter_errors(arguments)):
            raise ToolError(f"Bad arguments at {problem.json_path}: {clip(problem.message, 300)}")
        return arguments

    def call(self, arguments: Arguments) -> Result:
        answer = self.run(arguments)
        return Result(answer) if isinstance(answer, str) else answer


def parameters(required: dict[str, Any], optional: dict[str, Any] | None = None) -> dict[str, Any]:
    """The JSON Schema of a tool that takes these properties."""
    return {"type": "object", "properties": required | (optional or {}), "required": [*required]}
