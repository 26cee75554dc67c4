import asyncio
import os
import shutil
import signal
import subprocess
from contextlib import closing

import asyncssh
import pytest

from agents.drivers import ssh
from agents.drivers.configs import SshHost
from agents.tools import OutcomeUnknown, ToolError, Unreachable
from tests.servers.sshd import make_key, sshd


@pytest.fixture(scope="module")
def server():
    with sshd() as server:
        yield server


@pytest.fixture
def host(server):
    return SshHost(**server.config())


def test_output_and_exit_status_are_reported(host):
    done = ssh.run(host, r"cat; echo привет; printf 'bad \377' >&2; exit 3")
    assert str(done) == "Exit status 3\nstdout:\nпривет\n\nstderr:\nbad \ufffd"


def test_a_safe_command_may_join_its_two_streams(server):
    host = SshHost(**server.config(safe_patterns=["ls *"], safe_commands=["id -u", "id # x"]))
    assert (host.is_safe("id -u 2>&1"), host.is_safe("id # x 2>&1")) == (True, False)
    command = "ls '/no such' 2>&1"
    assert host.is_safe(command)
    done = ssh.run(host, command)
    assert ("/no such" in done.stdout, done.stderr) == (True, "")


def test_a_signal_is_reported(host):
    assert str(ssh.run(host, "kill -9 $$")) == "Killed by signal 9"


def test_long_output_keeps_its_start_and_end(host):
    done = ssh.run(host, "echo start; head -c 5000000 /dev/zero; echo end")
    assert done.stdout.startswith("start\n")
    assert done.stdout.endswith("end\n")
    assert f"[{5_000_010 - ssh.MAX_STREAM_BYTES} bytes cut]" in done.stdout
    assert len(done.stdout) < ssh.MAX_STREAM_BYTES + 30


def test_a_command_past_its_limit_has_an_unknown_outcome(server):
    with pytest.raises(OutcomeUnknown, match=r"(?s)within 2 s.*busy"):
        ssh.run(SshHost(**server.config(time_limit=2)), "yes busy")


def test_a_lost_connection_has_an_unknown_outcome(host):
    with pytest.raises(OutcomeUnknown, match="connection was lost"):
        ssh.run(host, "kill -9 $PPID")


@pytest.mark.parametrize("fault", [signal.SIGKILL, signal.SIGSTOP])
def test_a_login_is_kept_until_it_is_lost_and_no_command_runs_twice(
    host, fault, tmp_path, monkeypatch
):
    with closing(ssh.Login(host)) as login:
        first, second = (int(login.run("echo $PPID").stdout) for _ in range(2))
        monkeypatch.setattr(ssh, "STALE_SECONDS", 0.2)
        os.kill(first, fault)
        third = int(login.run(f"echo ran >> {tmp_path}/runs; echo $PPID").stdout)
    if fault == signal.SIGSTOP:
        os.kill(first, signal.SIGCONT)
    assert first == second != third
    assert (tmp_path / "runs").read_text() == "ran\n"


def test_another_host_key_stops_the_command(server, tmp_path):
    host = SshHost(**server.config(host_key=(server.folder / "client.pub").read_text()))
    with pytest.raises(ToolError, match="not the pinned one"):
        ssh.run(host, f"touch {tmp_path}/ran")
    assert not (tmp_path / "ran").exists()


def test_any_of_the_hosts_keys_may_be_pinned(server):
    host = SshHost(**server.config(host_key=(server.folder / "rsa.pub").read_text()))
    assert ssh.run(host, "true").exit_status == 0


def test_the_keys_and_config_of_navis_own_account_are_not_used(server, tmp_path, monkeypatch):
    (tmp_path / ".ssh").mkdir()
    shutil.copy(server.folder / "client", tmp_path / ".ssh/id_ed25519")
    (tmp_path / ".ssh/config").write_text(f"ProxyCommand touch {tmp_path}/ran\n")
    monkeypatch.setenv("HOME", str(tmp_path))
    for credential in [{"password": "wrong"}, {"private_key": make_key(tmp_path / "other")}]:
        with pytest.raises(ToolError, match="refused the username, key or password"):
            ssh.check(SshHost(**server.config(private_key="") | credential))
    ssh.fetch_host_key("127.0.0.1", server.port)
    assert not (tmp_path / "ran").exists()


def test_a_password_logs_in(server):
    # sshd could only check the real account's password, so the library's server stands in.
    tried = []

    class Doorman(asyncssh.SSHServer):
        def password_auth_supported(self):
            return True

        def validate_password(self, username, password):
            tried.append(password)
            return True

    async def log_in():
        options = {"server_factory": Doorman, "server_host_keys": [server.folder / "ed25519"]}
        async with asyncssh.listen("127.0.0.1", 0, **options) as door:
            config = server.config(port=door.get_port(), private_key="", password="pass word ")
            await asyncio.to_thread(ssh.check, SshHost(**config))

    asyncio.run(log_in())
    assert tried == ["pass word "]


def test_a_fetched_key_has_opensshs_fingerprint_and_can_be_pinned(server):
    fetched = ssh.fetch_host_key(" 127.0.0.1 ", server.port)
    listing = subprocess.check_output(["ssh-keygen", "-lf", server.folder / "ed25519.pub"])
    assert fetched.fingerprint == listing.decode().split()[1]
    ssh.check(SshHost(**server.config(host_key=fetched.key)))


def test_an_unreachable_host_is_a_plain_failure(server, closed_port, silent_port, monkeypatch):
    monkeypatch.setattr(ssh, "CONNECT_SECONDS", 0.5)
    for port, message in [(closed_port, "Connection refused"), (silent_port, "No SSH server")]:
        with pytest.raises(ToolError, match=message) as caught:
            ssh.run(SshHost(**server.config(port=port)), "true")
        assert caught.type is Unreachable


@pytest.mark.parametrize("command", [" ", "true\x00; false"])
def test_a_command_that_cannot_run_as_written_is_refused(host, command):
    with pytest.raises(ToolError, match="no shell accepts"):
        ssh.run(host, command)
