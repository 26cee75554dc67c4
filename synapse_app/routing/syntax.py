"""Finds the mistake in a condition or a template before it is saved, and says where it is."""

from collections.abc import Iterator
from typing import Any

import jmespath
from jmespath.exceptions import IncompleteExpressionError, LexerError, ParseError
from jmespath.functions import Functions
from jmespath.lexer import Lexer

from sessions_app.errors import Refusal
from synapse_app.routing.expressions import TEMPLATE_PART

MAX_DEPTH = 150

_OPENING = ("lparen", "lbracket", "lbrace", "filter")
_CLOSING = ("rparen", "rbracket", "rbrace")
_ALWAYS_THERE = ("event_id", "event_type", "source", "payload")
_TEXT_FUNCTIONS = ("contains", "starts_with", "ends_with")


class BadExpression(Refusal):
    def __init__(self, problem: str, index: int, field: str) -> None:
        super().__init__(f"At position {index + 1}: {problem}.", code="bad_expression", field=field)


def check_condition(condition: str, *, field: str) -> None:
    if not condition:
        return
    _check(condition, 0, field)
    for name in _names_in_place_of_values(jmespath.compile(condition).parsed):
        if name not in _ALWAYS_THERE:
            raise Refusal(_quoting_advice(name), code="bad_expression", field=field)


def _names_in_place_of_values(node: Any) -> Iterator[str]:
    """A missing field is null, so `payload.state == "open"` holds for every event with no state."""
    if not isinstance(node, dict):
        return
    operands = node["children"]
    if node["type"] == "comparator" or (
        node["type"] == "function_expression" and node["value"] in _TEXT_FUNCTIONS
    ):
        bare_names = [each["value"] for each in operands if each["type"] == "field"]
        if all(each["type"] != "literal" for each in operands):
            yield from bare_names[-1:]
    for operand in operands:
        yield from _names_in_place_of_values(operand)


def _quoting_advice(name: str) -> str:
    is_json = name in ("true", "false", "null") or name.isdecimal()
    meant = f"`{name}`, in backticks" if is_json else f"'{name}', in single quotes"
    return (
        f"Here {name} is the name of a field, and a missing field equals any other missing field. "
        f"For the value, write {meant}. For the field, put @. before it."
    )


def check_template(template: str, *, field: str) -> None:
    for part in TEMPLATE_PART.finditer(template):
        if part[1] is not None:
            _check(part[1], part.start(1), field)
        elif (brace := part[0]) in "{}":
            problem = f"this {brace} has no partner. Write {brace * 2} for a plain brace"
            raise BadExpression(problem, part.start(), field)


def _check(expression: str, offset: int, field: str) -> None:
    if mistake := _grammar_mistake(expression) or _call_mistake(expression):
        problem, index = mistake
        raise BadExpression(problem, offset + index, field)


def _grammar_mistake(expression: str) -> tuple[str, int] | None:
    if not expression.strip():
        return "an expression is missing", 0
    try:
        too_deep = _depth(jmespath.compile(expression).parsed) > MAX_DEPTH
    except IncompleteExpressionError:
        return "the expression ends too early", len(expression)
    except LexerError as error:
        return _unreadable(expression[error.lex_position :][:1]), error.lex_position
    except ParseError as error:
        if error.token_type == "EOF":
            return "the expression ends too early", len(expression)
        hint = ". Numbers go in backticks, as in `5`" if error.token_type == "NUMBER" else ""
        return f"“{error.token_value}” cannot stand here{hint}", error.lex_position
    except RecursionError:
        too_deep = True
    except (ValueError, TypeError, KeyError):
        return "this is not JMESPath", 0
    return (f"the expression is more than {MAX_DEPTH} levels deep", 0) if too_deep else None


def _unreadable(character: str) -> str:
    if character == "=":
        return "write == to compare"
    if character in ("'", '"', "`"):
        return f"this {character} is not closed, or what it quotes is not valid"
    return f"“{character}” cannot stand here. Text goes in 'single quotes', odd names in \"double\""


def _depth(node: Any) -> int:
    return 1 + max(map(_depth, node["children"]), default=0) if isinstance(node, dict) else 0


def _call_mistake(expression: str) -> tuple[str, int] | None:
    """jmespath looks at a call only when it makes it, and its tree keeps no positions."""
    tokens = list(Lexer().tokenize(expression))
    for index, token in enumerate(tokens[:-1]):
        if token["type"] != "unquoted_identifier" or tokens[index + 1]["type"] != "lparen":
            continue
        name = token["value"]
        if name not in Functions.FUNCTION_TABLE:
            return f"there is no function {name}()", token["start"]
        signature = Functions.FUNCTION_TABLE[name]["signature"]
        wanted, variadic = len(signature), signature[-1].get("variadic")
        given = _count_arguments(tokens[index + 2 :])
        if given < wanted or (given > wanted and not variadic):
            takes = f"{'at least ' if variadic else ''}{wanted} argument{'s' * (wanted > 1)}"
            return f"{name}() takes {takes}, not {given}", token["start"]
    return None


def _count_arguments(tokens: list[dict[str, Any]]) -> int:
    """`tokens` begin after the call's opening parenthesis."""
    depth = count = 0
    at_start = True
    for token in tokens:
        depth += (token["type"] in _OPENING) - (token["type"] in _CLOSING)
        if depth < 0:
            break
        count += at_start
        at_start = depth == 0 and token["type"] == "comma"
    return count
