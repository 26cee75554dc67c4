import pytest

from agents.text import MAX_JSON_DEPTH, TooDeep, clip, parse_json, storable, unix_newlines


def test_only_what_a_database_refuses_is_replaced():
    assert storable("a\0\ud800語😀\n") == "a\ufffd\ufffd語😀\n"


def test_clipping_marks_the_cut_within_the_limit():
    assert [clip(text, 3) for text in ("abc", "abcd")] == ["abc", "ab…"]


def test_every_line_ending_becomes_a_newline():
    assert unix_newlines("a\r\nb\rc\n") == "a\nb\nc\n"


def test_keys_and_nested_values_are_made_storable():
    assert parse_json(rb'{"\u0000": [{"a": "\ud800"}]}') == {"\ufffd": [{"a": "\ufffd"}]}


@pytest.mark.parametrize("digits", ["1e999", "NaN", "-Infinity", "9" * 5000], ids=lambda d: d[:9])
def test_a_number_that_fits_no_type_keeps_its_digits(digits):
    assert parse_json(f"[{digits}, 1.5, 7]") == [digits, 1.5, 7]


@pytest.mark.parametrize("depth", [MAX_JSON_DEPTH + 1, 100_000])
def test_nesting_is_refused_only_past_the_limit(depth):
    assert parse_json("[" * MAX_JSON_DEPTH + "]" * MAX_JSON_DEPTH)
    with pytest.raises(TooDeep):
        parse_json("[" * depth + "]" * depth)
