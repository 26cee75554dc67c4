"""What a tool is, and how a model's call of one becomes a result that the model can read."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import jsonschema
from referencing import Registry

from agents.calls.arguments import coerce
from agents.text import clip, parse_json, storable

MAX_RESULT_LENGTH = 1_000_000

Arguments = dict[str, Any]


class ToolError(Exception):
    """A failure to tell the model about. Its message must hold no secret."""


class Unreachable(ToolError):
    """The action was never sent, and the same one may get through later."""

    permanent = False

    def __init__(self, message: str, *, retry_after: float | None = None) -> None:
        super().__init__(message)
        self.retry_after = retry_after


class Unauthorized(ToolError):
    """The service refused the credentials, and so did not act."""


class OutcomeUnknown(ToolError):
    """The action was sent and no answer came, so repeating it could do it twice."""


class Shown(NamedTuple):
    """A picture for the model to see: a page of a file, or of one of that file's members."""

    file_id: int
    page: int = 1
    member: str = ""


@dataclass(frozen=True)
class Result:
    text: str
    is_error: bool = False
    follow_up: Callable[[], str] | None = None
    """For an atomic tool: called after its commit, and returns a more exact text."""
    pictures: tuple[Shown, ...] = ()

    def storable(self) -> "Result":
        text = storable(self.text)
        if (excess := len(text) - MAX_RESULT_LENGTH) > 0:
            half = MAX_RESULT_LENGTH // 2
            text = f"{text[:half]}\n[{excess} characters cut]\n{text[-half:]}"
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
    even_from_members: bool = False
    """Ask even in a session that holds no outside text."""


@dataclass(frozen=True)
class Tool:
    name: str
    description: str
    parameters: dict[str, Any]
    """A JSON Schema."""
    run: Callable[[Arguments], str | Result]
    atomic: bool = False
    """It touches only the database, so it can commit together with its result."""
    only_reads: bool = False
    """An atomic tool that changes nothing. It runs before the transaction, and blocks no writer."""
    consent: Callable[[Arguments], Consent | None] = lambda arguments: None
    connection: Callable[[Arguments], int | None] = lambda arguments: None
    """The id of the connection that a call goes through. Two tools may share one."""
    repeatable: Callable[[Arguments], bool] = lambda arguments: False
    """Making the call again is harmless: it only reads, or the user has marked it safe."""
    audience: Callable[[Arguments], str] = lambda arguments: ""
    """Who hears a call's arguments. Empty means its connection, or with none only the members."""
    source: str = ""
    """Whose words its results hold, besides those of the connection that it calls."""
    server: str = ""
    """The connection that it comes from, if it is a foreign one. Those can be loaded on demand."""
    guidance: str = ""
    """That server's own instructions."""
    reminder: str = ""
    """Told to the model, once, if it would end the run without having called this tool."""

    def parse(self, source: str) -> Arguments:
        """The arguments, mended where the schema shows what was meant. Raises ToolError."""
        return checked(read_object(source), self.parameters)

    def call(self, arguments: Arguments) -> Result:
        answer = self.run(arguments)
        return Result(answer) if isinstance(answer, str) else answer


def checked(written: Arguments, schema: dict[str, Any]) -> Arguments:
    arguments: Arguments = coerce(written, schema)
    # The empty registry keeps a $ref from being fetched.
    validator = jsonschema.Draft202012Validator(schema, registry=Registry())
    if problem := jsonschema.exceptions.best_match(validator.iter_errors(arguments)):
        raise ToolError(f"Bad arguments at {problem.json_path}: {clip(problem.message, 300)}")
    return arguments


def read_object(source: str) -> Arguments:
    """A call's arguments as the model wrote them. Some models wrap the JSON in a string."""
    try:
        arguments = parse_json(source.strip() or "{}")
        if isinstance(arguments, str):
            arguments = parse_json(arguments.strip() or "{}")
    except ValueError as error:
        raise ToolError(f"The arguments are not valid JSON: {error}") from error
    if not isinstance(arguments, dict):
        raise ToolError("The arguments must be a JSON object.")
    return arguments


def parameters(required: dict[str, Any], optional: dict[str, Any] | None = None) -> dict[str, Any]:
    """The JSON Schema of a tool that takes these properties."""
    return {"type": "object", "properties": required | (optional or {}), "required": [*required]}
