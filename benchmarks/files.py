"""Large mails and hostile files, against a running navi."""

import os
import random
import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from io import BytesIO
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from agents.scripted import Answer, Prompt, call
from benchmarks.rig import Rig
from tests import documents
from tests.servers import programs
from tests.stack import eventually

MAILS = 30
FILE_BYTES = 22 * 2**20  # In base64, this makes a mail of 30 MB.


class Peak:
    """The most memory that `serve` and its readers have held together."""

    def __init__(self, rig: Rig) -> None:
        self._rig, self.megabytes = rig, 0.0

    def sample(self) -> None:
        total = self._rig.megabytes()
        for children in Path(f"/proc/{self._rig.stack.server.pid}/task").glob("*/children"):
            with suppress(OSError):  # A thread or a reader has just ended.
                for pid in children.read_text().split():
                    # Until it has started its own program, a child shows its parent's memory.
                    if b"bounded" in Path(f"/proc/{pid}/cmdline").read_bytes():
                        pages = int(Path(f"/proc/{pid}/statm").read_text().split()[1])
                        total += pages * os.sysconf("SC_PAGESIZE") / 2**20
        self.megabytes = max(self.megabytes, total)


def peak_with_large_mails(rig: Rig) -> float:
    """Each has a mailbox of its own, so that all are fetched at the same time."""
    with programs.dovecot() as server:
        names = [f"box{number}" for number in range(MAILS)]
        for name in names:
            box = {"kind": "imap", "name": name, "config": server.config(username=name)}
            rig.client.post("/connections", json=box).raise_for_status()
        mail = server.home / "large.eml"
        mail.write_bytes(documents.mail_with({"scan.bin": random.Random(0).randbytes(FILE_BYTES)}))
        shutil.chown(mail, "nobody")
        for name in names:
            eventually((server.home / "mail" / name / "new").exists)
        for name in names:
            os.link(mail, server.home / "mail" / name / "new" / "large")

        peak, query = Peak(rig), {"event_type": "mail.received", "status": "finished"}
        deadline = time.monotonic() + 1200
        while len(finished := _listed(rig, query)) < MAILS:
            assert time.monotonic() < deadline, f"only {len(finished)} mails were handled"
            for _ in range(40):
                peak.sample()
                time.sleep(0.05)
        for event in finished:
            [file] = _receipt(rig, event["id"])["files"]
            assert (file["size"], file["problem"]) == (FILE_BYTES, ""), file
    return max(peak.megabytes, rig.megabytes("VmHWM"))


def zip_bomb() -> bytes:
    """It holds 10 GB: 100 ZIPs, each with 5 files that are just under the limit."""
    inner = BytesIO()
    with ZipFile(inner, "w", ZIP_DEFLATED) as archive:
        for number in range(5):
            archive.writestr(f"{number}.txt", b"A line of text.\n" * 1_250_000)
    return documents.zipped({f"{number}.zip": inner.getvalue() for number in range(100)})


def read_beside_acks(rig: Rig, content: bytes) -> tuple[float, float]:
    """The seconds that `read_file` takes, and those of the worst ack meanwhile."""

    def script(prompt: Prompt) -> Answer:
        is_asked = "read_file" in prompt.tool_names and prompt.messages[-1]["role"] != "tool"
        return call("read_file", name="hostile") if is_asked else rig.pace(prompt)

    rig.model.script = script
    path = f"/sessions/{rig.client.post('/sessions').json()['id']}"
    rig.client.post(f"{path}/messages", files={"files": ("hostile", content)}).raise_for_status()
    latencies: list[float] = []
    with ThreadPoolExecutor(1) as pool:
        ended = pool.submit(eventually, lambda: rig.client.get(path).json()["run"]["ended_at"])
        while not ended.done():
            latencies += rig.post(2, connections=1, pause=0.25).latencies
        ended.result()
    run = rig.client.get(path).json()["run"]
    assert (run["status"], len(run["tool_calls"])) == ("finished", 1), run
    return run["seconds_worked"], max(latencies)


def _listed(rig: Rig, query: dict[str, str]) -> list[Any]:
    return rig.client.get("/synapse-deliveries", params=query).json()["results"]


def _receipt(rig: Rig, pk: int) -> Any:
    return rig.client.get(f"/synapse-deliveries/{pk}").json()
