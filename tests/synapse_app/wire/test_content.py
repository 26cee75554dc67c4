"""Whatever `bearer` and `hmac` are sent."""

import gzip
import json
import tracemalloc
import zlib
from dataclasses import replace

import brotli
import httpx2
import pytest
from urllib3.response import zstd

from synapse_app.wire import SCHEMES, Malformed, Request, TooLarge
from tests.synapse_app.wire.senders import SECRET, event_of, hex_mac, receive, signed

pytestmark = pytest.mark.parametrize("name", ["bearer", "hmac"])

FORM = "application/x-www-form-urlencoded"
MULTIPART = {"content-type": "multipart/form-data; boundary=0x"}
DOWN = {"event_id": "e1", "text": "Диск переповнено"}
PACKERS = {
    "gzip": gzip.compress,
    "Deflate": zlib.compress,
    "br": lambda body: brotli.compress(body, quality=1),
    "zstd": zstd.compress,
    "identity": bytes,
    "deflate, gzip": lambda body: gzip.compress(zlib.compress(body)),
}


def nested(levels):
    part = b"--%dx\r\nContent-Type: multipart/mixed; boundary=%dx\r\n\r\n"
    return b"".join(part % (level, level + 1) for level in range(levels))


def payload_of(name, body, content_type=""):
    return event_of(name, body, {"content-type": content_type}).envelope["payload"]


@pytest.mark.parametrize(
    ("body", "content_type", "payload"),
    [
        (b"job=nightly+backup&state=failed", FORM, {"job": "nightly backup", "state": "failed"}),
        (b"tag=a&tag=b&flag\r\n", FORM.upper(), {"tag": ["a", "b"], "flag": ""}),
        (b"name=Jos%E9", f"{FORM}; charset=ISO-8859-1", {"name": "José"}),
        (b"payload=%7B%22n%22%3A1%7D", FORM, {"payload": {"n": 1}}),
        (b'{"n": "a=b"}', FORM, {"n": "a=b"}),
        (b"ACME crossed 40", "text/plain", {"text": "ACME crossed 40"}),
        (b"price >= 40 & rising", FORM, {"text": "price >= 40 & rising"}),
        (b"\xef\xbb\xbfhi", "text/plain; charset=utf-8", {"text": "hi"}),
        (b"caf\xe9 down", "text/plain", {"text": "caf\ufffd down"}),
        ("тривога".encode("cp1251"), 'text/plain; charset="Windows-1251"', {"text": "тривога"}),
        ('{"n": "é"}'.encode("latin-1"), "application/json; charset=latin1", {"n": "é"}),
        ('{"n": "é"}'.encode("utf-16"), "application/json", {"n": "é"}),
        (b'{"text": "he said "no""}', "application/json", {"text": '{"text": "he said "no""}'}),
        ("朱镕基".encode("gbk"), "text/plain; charset=gb2312", {"text": "朱镕基"}),
        (b"a=%CA", f"{FORM}; charset=windows-874", {"a": "ส"}),
        (b"--0x\nContent-Type: " + b"(" * 9000, MULTIPART["content-type"], {"": ""}),
        (b'<alert up="0"/>', "application/xml", {"text": '<alert up="0"/>'}),
        (b"\x89PNG", "image/png", {"content_type": "image/png", "data_base64": "iVBORw=="}),
        (b"", "application/json", {}),
    ],
)
def test_any_content_is_an_event(name, body, content_type, payload):
    assert payload_of(name, body, content_type) == payload


def test_a_multipart_form_gives_its_fields_and_files(name):
    fields = {"payload": '{"event": "media.play"}', "назва": "Ранок"}
    files = {"thumb": ("ж.png", b"\x89PNG\r\n", "image/png"), "log": ("a.txt", b"ok\r\n")}
    form = httpx2.Request("POST", "http://navi", data=fields, files=files)
    event = event_of(name, form.read(), {"content-type": form.headers["content-type"]})
    assert event.event_type == "media.play"
    assert event.envelope["payload"] == {
        "payload": {"event": "media.play"},
        "назва": "Ранок",
        "thumb": {"filename": "ж.png", "content_type": "image/png", "data_base64": "iVBORw0K"},
        "log": {"filename": "a.txt", "text": "ok\r\n"},
    }


@pytest.mark.parametrize("encoding", PACKERS)
def test_a_packed_body_is_the_same_event(name, encoding):
    packed = PACKERS[encoding](json.dumps(DOWN).encode())
    assert event_of(name, packed, {"content-encoding": encoding}) == event_of(name, DOWN)


def test_a_signature_may_be_of_the_body_before_it_was_packed(name):
    body = json.dumps(DOWN).encode()
    headers = {"content-encoding": "gzip", "x-signature": hex_mac(body)}
    assert event_of(name, gzip.compress(body), headers) == event_of(name, DOWN)


@pytest.mark.parametrize("encoding", ["gzip", "br", "zstd"])
def test_the_limit_applies_after_unpacking_and_no_more_is_unpacked(name, encoding):
    def parse(size):
        request = signed(
            name, PACKERS[encoding](b"x" * size), headers={"content-encoding": encoding}
        )
        tracemalloc.start()
        return receive(name, replace(request, max_bytes=1000))

    try:
        with pytest.raises(TooLarge, match="1,000 bytes"):
            parse(10_000_000)
        assert tracemalloc.get_traced_memory()[1] < 1_000_000
        assert parse(1000)[0].envelope["payload"] == {"text": "x" * 1000}
    finally:
        tracemalloc.stop()


@pytest.mark.parametrize(
    ("body", "headers", "cause"),
    [
        (b"x", {"content-encoding": "compress"}, "compress is not one of gzip"),
        (b"not gzip", {"content-encoding": "gzip"}, "not packed as"),
        (b"x", {"content-type": "text/plain; charset=klingon"}, "charset klingon"),
        (b"x", {"content-type": "multipart/form-data; boundary=b"}, "boundary"),
        (b"a=1&" * 1001, {"content-type": FORM}, "1,000 fields"),
        (b"x", {"content-type": "text/plain; charset=punycode"}, "charset punycode"),
        (nested(2000), MULTIPART, "30 levels deep"),
        (nested(1) + b"--1x\r\n\r\na\r\n" * 1001, MULTIPART, "1,000 fields"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_cannot_be_read_is_named(name, body, headers, cause):
    with pytest.raises(Malformed, match=cause):
        event_of(name, body, headers)


@pytest.mark.parametrize(
    ("body", "headers"),
    [
        ({"eventType": "down"}, {}),
        ({"EventName": "down", "action": "x"}, {}),
        ({"notification_type": "down"}, {}),
        ({"detail-type": "down"}, {}),
        ({"event": {"type": "down"}}, {}),
        ({"action": "down"}, {}),
        ({"action": "x"}, {"x-shopify-topic": "down"}),
        ({}, {"x-event-key": "down"}),
        ({"type": "down", "eventType": "x"}, {"x-event-key": "x"}),
    ],
)
def test_the_type_is_found_under_its_usual_names(name, body, headers):
    assert event_of(name, body, headers).event_type == "down"


def test_paths_say_where_the_id_type_and_key_are(name):
    paths = {"id_path": "alert.id", "type_path": "header:X-State", "key_path": "alert.host"}
    options = SCHEMES[name].clean_options(paths)
    body = {"alert": {"id": 7, "host": "nas"}, "type": "other"}
    [event] = receive(name, signed(name, body, headers={"x-state": "down"}), options)
    assert (event.event_id, event.event_type, event.natural_key) == ("7", "down", "nas")
    sample = SCHEMES[name].sample(options)
    [event] = receive(name, Request(SCHEMES[name].sign(sample, SECRET, options), sample), options)
    assert event.event_type == "navi.test"
