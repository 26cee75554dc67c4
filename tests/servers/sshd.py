"""OpenSSH's sshd on loopback, which lets the current account in with a fresh key."""

import os
import pwd
import shutil
import socket
import subprocess
import tempfile
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest


@dataclass
class Sshd:
    port: int
    folder: Path

    def config(self, **changes):
        """The fields of an SshHost that can log in."""
        return {
            "address": "127.0.0.1",
            "port": self.port,
            "username": pwd.getpwuid(os.getuid()).pw_name,
            "private_key": (self.folder / "client").read_text(),
            "host_key": (self.folder / "ed25519.pub").read_text(),
            **changes,
        }


def make_key(path, *options):
    """Write a key pair with ssh-keygen and return the private half."""
    if not shutil.which("ssh-keygen"):
        pytest.skip("OpenSSH's ssh-keygen is not installed")
    subprocess.run(
        ["ssh-keygen", "-q", "-t", "ed25519", "-N", "", *options, "-f", path], check=True
    )
    return path.read_text()


@contextmanager
def sshd():
    program = shutil.which("sshd", path=f"{os.environ['PATH']}:/usr/sbin")
    if not program:
        pytest.skip("OpenSSH's sshd is not installed")
    shells = [account.pw_shell for account in pwd.getpwall() if account.pw_uid == os.getuid()]
    if not shells or shells[0].endswith(("nologin", "false")):
        pytest.skip("sshd cannot log this account in, as it has no shell")
    if os.getuid() == 0:
        # As root, sshd needs this empty folder, which its service would have made.
        Path("/run/sshd").mkdir(mode=0o755, exist_ok=True)
    with tempfile.TemporaryDirectory() as name, socket.create_server(("127.0.0.1", 0)) as listener:
        folder = Path(name)
        make_key(folder / "client")
        make_key(folder / "ed25519")
        make_key(folder / "rsa", "-t", "rsa", "-b", "2048")
        (folder / "config").write_text(
            f"HostKey {folder}/ed25519\nHostKey {folder}/rsa\n"
            f"AuthorizedKeysFile {folder}/client.pub\nSetEnv HOME={folder}\n"
            "StrictModes no\nUsePAM no\nPasswordAuthentication no\nPermitUserRC no\n"
        )
        # In inetd mode each connection has its own sshd, so no port is raced for or waited on.
        command = [program, "-i", "-f", folder / "config", "-E", folder / "log"]
        children = []
        stopping = threading.Event()

        def accept():
            while True:
                with listener.accept()[0] as peer:
                    if stopping.is_set():
                        return
                    children.append(subprocess.Popen(command, stdin=peer, stdout=peer))

        thread = threading.Thread(target=accept, daemon=True)
        thread.start()
        try:
            yield Sshd(listener.getsockname()[1], folder)
        finally:
            stopping.set()
            socket.create_connection(listener.getsockname()).close()
            thread.join()
            for child in children:
                child.terminate()
                child.wait()
