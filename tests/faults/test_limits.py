import json
import re
import select
import socket
from contextlib import suppress
from pathlib import Path

import pytest

from agents import scripted
from tests.faults.agent import Moment
from tests.faults.aim import paused
from tests.faults.audit import audit

MIB = 1024 * 1024


def post(navi, body):
    headers = {"X-Telegram-Bot-Api-Secret-Token": navi.bot.webhook["secret_token"]}
    return navi.sender.post(navi.bot.webhook["url"], content=body, headers=headers)


def resident_bytes(process):
    status = Path(f"/proc/{process.pid}/status").read_text()
    return 1024 * int(re.search(r"VmRSS:\s*(\d+) kB", status)[1])


def update_of(size, event):
    return json.dumps({"update_id": event}).ljust(size)


def test_a_body_may_have_five_mebibytes_and_no_more(navi):
    navi.up()
    assert post(navi, update_of(5 * MIB, navi.new_event())).status_code == 200
    refusal = post(navi, update_of(5 * MIB + 1, navi.new_event()))
    assert refusal.status_code == 413
    assert "5,242,880" in refusal.json()["detail"]


@pytest.mark.skipif(not Path("/proc/self/status").exists(), reason="It reads memory from /proc.")
@pytest.mark.parametrize("chunked", [pytest.param(True, marks=pytest.mark.faults), False])
def test_a_gigabyte_upload_is_refused_early_and_costs_little_memory(navi, chunked):
    server = navi.up().stack.server
    framing = "Transfer-Encoding: chunked" if chunked else f"Content-Length: {1024 * MIB}"
    piece = b"%x\r\n%b\r\n" % (MIB, bytes(MIB)) if chunked else bytes(MIB)
    before = peak = resident_bytes(server)
    answer, answered_after = b"", None
    with socket.create_connection(("127.0.0.1", navi.stack.port), timeout=60) as upload:
        head = f"POST /webhooks/synapse HTTP/1.1\r\nHost: 127.0.0.1\r\n{framing}\r\n\r\n"
        upload.sendall(head.encode())
        with suppress(ConnectionError):  # it goes on, whatever the answer, until it is cut off
            for sent in range(1024):
                upload.sendall(piece)
                peak = max(peak, resident_bytes(server))
                if not answer and select.select([upload], [], [], 0)[0]:
                    answer, answered_after = upload.recv(4096), sent

    assert answer.startswith(b"HTTP/1.1 413")
    assert answered_after < 50
    assert peak - before < 50_000_000
    navi.send()
    audit(navi)


def test_deep_json_and_a_long_document_are_refused_by_name(navi):
    navi.up()
    for depth in (101, 100_000):
        refusal = post(navi, '{"update_id": 1, "a": ' + "[" * depth + "]" * depth + "}")
        assert (refusal.status_code, "100" in refusal.json()["detail"]) == (400, True)
    refusal = navi.owner.put("/synapse-settings", json={"instructions": "x" * 50_001})
    assert refusal.status_code == 400
    assert re.search("50,?000", refusal.text)


def test_a_full_backlog_refuses_new_events_until_it_has_drained(navi):
    with paused(navi.up(NAVI_MAX_BACKLOG=5), Moment.DISPATCH):
        stored, extra = navi.send(5), navi.new_event()
        refusal = navi.post(extra)
        assert (refusal.status_code, refusal.headers["Retry-After"]) == (429, "60")
        assert navi.post(stored[0]).json()["duplicate"]
    navi.deliver(extra)
    audit(navi)


@pytest.mark.parametrize(
    ("reason", "answer", "variables"),
    [
        ("time_limit", scripted.Answer(delay=60), {"NAVI_RUN_MAX_SECONDS": 2}),
        ("step_limit", scripted.call("list_profiles"), {}),
    ],
    ids=["time", "steps"],
)
def test_a_run_that_never_ends_is_ended(navi, reason, answer, variables):
    navi.up(**variables).agent.meddle = lambda at, events: answer if at == Moment.NOTIFY else None
    events = navi.send()
    [delivery] = navi.settle()
    assert (delivery["status"], delivery["reason"]) == ("failed", reason)
    if reason == "step_limit":
        assert sum(not request.is_dispatch for request in navi.model.requests) == 25
    audit(navi, unfinished=events)
