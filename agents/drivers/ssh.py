"""Runs commands on an SSH host whose key is pinned."""

import asyncio
import logging
import os
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import dataclass

import asyncssh

from agents.drivers.configs import SshHost, clean_address
from agents.drivers.ssh_keys import clean_host_key, fingerprint
from agents.text import storable
from agents.tools import MAX_RESULT_LENGTH, OutcomeUnknown, ToolError, Unreachable

CONNECT_SECONDS = 15
STALE_SECONDS = 3
"""A kept connection that opens no channel in this time is given up for a new one."""
# Both streams and a few lines about them fit in one result.
MAX_STREAM_BYTES = MAX_RESULT_LENGTH // 2 - 1000

# At INFO the library logs every command, and a command may hold a password.
logging.getLogger("asyncssh").setLevel(logging.WARNING)


@dataclass(frozen=True)
class HostKey:
    key: str
    fingerprint: str


@dataclass(frozen=True)
class Completed:
    exit_status: int
    """Negative if a signal ended the command, as in `subprocess`."""
    stdout: str
    stderr: str

    def __str__(self) -> str:
        if self.exit_status < 0:
            return _report(f"Killed by signal {-self.exit_status}", self.stdout, self.stderr)
        return _report(f"Exit status {self.exit_status}", self.stdout, self.stderr)


class Login:
    """Runs one command after another on a host, and logs in only when it has to."""

    def __init__(self, host: SshHost) -> None:
        self._host = host
        self._loop = asyncio.Runner(loop_factory=asyncio.new_event_loop)
        self._connection: asyncssh.SSHClientConnection | None = None

    def run(self, command: str) -> Completed:
        """Run the command with no input. Of long output, the start and the end are kept."""
        if not command.strip() or storable(command) != command:
            raise ToolError("The command is empty or holds a character that no shell accepts.")
        return self._loop.run(self._run(self._host.to_send(command)))

    def close(self) -> None:
        with self._loop:
            self._loop.run(self._log_out())

    async def _run(self, command: str) -> Completed:
        try:
            if self._connection:
                # The host, or a router on the way, may have dropped it since the last command.
                with suppress(_NotSent):
                    return await _run(self._host, self._connection, command, STALE_SECONDS)
                await self._log_out()
            self._connection = await _log_in(self._host)
            return await _run(self._host, self._connection, command, CONNECT_SECONDS)
        except _NotSent as error:
            await self._log_out()
            raise error.failure from None
        except ToolError:
            await self._log_out()
            raise

    async def _log_out(self) -> None:
        if connection := self._connection:
            self._connection = None
            connection.close()
            await connection.wait_closed()


def run(host: SshHost, command: str) -> Completed:
    with closing(Login(host)) as login:
        return login.run(command)


def check(host: SshHost) -> None:
    """Log in and out again, running nothing."""

    async def log_in() -> None:
        async with await _log_in(host):
            pass

    asyncio.run(log_in())


def fetch_host_key(address: str, port: int = 22) -> HostKey:
    """The key that the host shows now. Only its fingerprint, compared by a person, proves it."""

    async def fetch() -> HostKey:
        async with _reaching(address, port):
            shown = await asyncssh.get_server_host_key(clean_address(address), port, config=None)
            key = clean_host_key(shown.export_public_key().decode() if shown else "")
        return HostKey(key, fingerprint(key))

    return asyncio.run(fetch())


class _Stream:
    """The start and the end of a stream, in constant memory."""

    def __init__(self) -> None:
        self._kept = bytearray()
        self._cut = 0

    def add(self, data: bytes) -> None:
        self._kept += data
        excess = max(len(self._kept) - MAX_STREAM_BYTES, 0)
        del self._kept[MAX_STREAM_BYTES // 2 : MAX_STREAM_BYTES // 2 + excess]
        self._cut += excess

    def __str__(self) -> str:
        gap = b"\n[%d bytes cut]\n" % self._cut if self._cut else b""
        middle = MAX_STREAM_BYTES // 2
        return (self._kept[:middle] + gap + self._kept[middle:]).decode(errors="replace")


class _NotSent(Exception):
    """No channel was opened, and a command is sent only through an open one."""

    def __init__(self, failure: ToolError) -> None:
        self.failure = failure


class _Output(asyncssh.SSHClientSession[bytes]):
    def __init__(self) -> None:
        self.stdout = _Stream()
        self.stderr = _Stream()

    def data_received(self, data: bytes, datatype: int | None) -> None:
        (self.stderr if datatype else self.stdout).add(data)


async def _run(
    host: SshHost, connection: asyncssh.SSHClientConnection, command: str, seconds_to_open: float
) -> Completed:
    output, channel, is_sent = _Output(), None, False
    problem = "The connection was lost before the command ended."

    def on_open() -> _Output:
        nonlocal is_sent
        is_sent = True
        limit.reschedule(asyncio.get_running_loop().time() + host.time_limit)
        return output

    try:
        async with asyncio.timeout(seconds_to_open) as limit:
            channel, _ = await connection.create_session(on_open, command, encoding=None)
            channel.write_eof()
            await channel.wait_closed()
    except asyncssh.ChannelOpenError as error:
        if not connection.is_closed():
            refusal = ToolError(f"The host refused to run a command: {error.reason}")
            raise (refusal if is_sent else _NotSent(refusal)) from None
    except TimeoutError:
        problem = f"The command did not end within {host.time_limit} s and may still be running."
        # With a status in hand, what holds the output open is a job sent to the background.
        if channel and channel.get_returncode() is None:
            with suppress(OSError):
                channel.kill()
        if channel:
            channel.close()
    except (OSError, asyncssh.Error):
        pass
    if not is_sent:
        raise _NotSent(Unreachable("The connection was lost before the command was sent."))
    status = channel.get_returncode() if channel else None
    stdout, stderr = host.redact(str(output.stdout)), host.redact(str(output.stderr))
    if status is None:
        raise OutcomeUnknown(_report(problem, stdout, stderr))
    return Completed(status, stdout, stderr)


async def _log_in(host: SshHost) -> asyncssh.SSHClientConnection:
    async with _reaching(host.address, host.port):
        key = host.private_key.get_secret_value()
        return await asyncssh.connect(
            host.address,
            host.port,
            username=host.username,
            password=host.password.get_secret_value() or None,
            known_hosts=([asyncssh.import_public_key(host.host_key)], [], []),
            # Each None shuts out something of the account that navi itself runs under.
            client_keys=[asyncssh.import_private_key(key)] if key else None,
            config=None,
            agent_path=None,
            gss_host=None,
            x509_trusted_certs=None,
        )


@asynccontextmanager
async def _reaching(address: str, port: int) -> AsyncIterator[None]:
    """Limits the time to connect, and explains a failure."""
    try:
        async with asyncio.timeout(CONNECT_SECONDS):
            yield
    except (OSError, asyncssh.Error, ValueError, OverflowError) as error:
        may_pass = isinstance(error, OSError | asyncssh.ConnectionLost)
        failure = Unreachable if may_pass else ToolError
        raise failure(f"Could not connect to {address} port {port}. {_cause(error)}") from None


def _cause(error: Exception) -> str:
    match error:
        case asyncssh.HostKeyNotVerifiable():
            return "Its host key is not the pinned one: it was reinstalled, or is another machine."
        case asyncssh.KeyExchangeFailed():
            return "It has no host key of the pinned type, or shares no cipher with navi."
        case asyncssh.PermissionDenied():
            return "It refused the username, key or password."
        case TimeoutError():
            return f"No SSH server answered within {CONNECT_SECONDS} s."
        case socket.gaierror():
            return "The host could not be found."
        case OSError(errno=int(number)):
            return f"{os.strerror(number)}."
    return str(error)


def _report(headline: str, stdout: str, stderr: str) -> str:
    streams = {"stdout": stdout, "stderr": stderr}
    return "\n".join([headline, *(f"{name}:\n{text}" for name, text in streams.items() if text)])
