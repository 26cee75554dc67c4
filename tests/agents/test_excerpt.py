import json

from hypothesis import given, settings
from hypothesis import strategies as st

from agents.prompt.excerpt import excerpt

TEXT = st.builds(lambda text, times: text * times, st.text(max_size=5), st.integers(1, 200))
VALUES = st.recursive(
    st.none() | st.booleans() | st.integers() | st.just(10**200) | TEXT,
    lambda inner: st.lists(inner) | st.dictionaries(st.text(max_size=8) | TEXT, inner),
    max_leaves=25,
)


@settings(derandomize=True, deadline=None, database=None)
@given(VALUES, st.integers(50, 3000))
def test_an_excerpt_is_json_within_the_limit_and_whole_or_says_what_was_cut(value, limit):
    text = excerpt(value, limit)
    assert len(text) <= limit
    fits = len(json.dumps(value, ensure_ascii=False, separators=(",", ":"))) <= limit
    assert (json.loads(text) == value) == fits
    assert fits or " cut]" in text


def test_ids_and_short_fields_survive_a_huge_payload():
    payload = {"log": "x" * 5_000_000, "commits": [{"id": n} for n in range(50_000)], "ref": "main"}
    short = json.loads(excerpt({"payload": payload, "event_id": 7, "event_type": "push"}, 2000))
    assert (short["event_id"], short["event_type"], short["payload"]["ref"]) == (7, "push", "main")
    *commits, note = short["payload"]["commits"]
    assert commits == payload["commits"][: len(commits)]
    assert note == f"… [{50_000 - len(commits)} items cut]"
    assert short["payload"]["log"].endswith("characters cut]")


def test_a_wide_object_keeps_its_id():
    short = json.loads(excerpt({f"field{n}": n for n in range(9999)} | {"chat_id": 5}, 500))
    assert short["chat_id"] == 5
    assert short["…"] == f"[{10_000 - len(short) + 1} fields cut]"


def test_the_deepest_storable_value_can_be_excerpted():
    value = "x" * 9000
    for _ in range(100):
        value = {"in": value}
    assert "characters cut" in excerpt(value, 8000)
