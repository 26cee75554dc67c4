from dataclasses import replace

import pytest

from agents.tools import MAX_RESULT_LENGTH, Result, Tool, ToolError, parameters

SCHEMA = parameters({"text": {"type": "string"}}, {"level": {"enum": ["info"]}})
ECHO = Tool("echo", "Echo.", SCHEMA, run=lambda arguments: arguments["text"])


def test_a_call_gets_storable_arguments_and_gives_a_result():
    assert ECHO.call(ECHO.parse(r' {"text": "a\u0000"} ')) == Result("a\ufffd")


def test_blank_arguments_mean_none():
    assert replace(ECHO, parameters=parameters({})).parse(" ") == {}


def test_arguments_may_come_as_a_string_of_json():
    assert ECHO.parse(r'"{\"text\": 5, \"level\": \"INFO\"}"') == {"text": "5", "level": "info"}


def test_null_for_an_optional_parameter_leaves_it_out():
    assert ECHO.parse('{"text": "a", "level": null}') == {"text": "a"}


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("{oops", "not valid JSON"),
        ("[]", "JSON object"),
        ("{}", "'text' is a required property"),
        ('{"text": null}', r"\$\.text"),
        ('{"text": "a", "level": "loud"}', r"\$\.level"),
    ],
)
def test_bad_arguments_are_explained(source, cause):
    with pytest.raises(ToolError, match=cause):
        ECHO.parse(source)


def test_a_long_result_is_cut_and_says_so():
    half = MAX_RESULT_LENGTH // 2
    result = Result("\0" * half + "123456789" + "z" * half, is_error=True).storable()
    assert result == Result("\ufffd" * half + "\n[9 characters cut]\n" + "z" * half, is_error=True)
