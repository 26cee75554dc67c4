import json
import subprocess
import sys
from pathlib import Path

import pytest
from pydantic import ValidationError

import agents
from agents.drivers.configs import McpHttpServer, McpStdioServer, SshHost, TelegramBot
from tests.servers.sshd import make_key


@pytest.fixture
def host(tmp_path):
    return {
        "address": "db.test",
        "username": "navi",
        "private_key": make_key(tmp_path / "key"),
        "host_key": (tmp_path / "key.pub").read_text(),
    }


@pytest.mark.parametrize("line_break", ["\r\n", " ", "", "  \n    "])
def test_a_pasted_host_equals_a_clean_one(host, line_break):
    pasted = SshHost(
        address=" DB.test ",
        port=" 22 ",
        username="navi ",
        private_key="\ufeff " + host["private_key"].replace("\n", line_break),
        host_key=f"# db.test:22 SSH-2.0\r\ndb.test {host['host_key']}\r\n",
        safe_commands="uptime \r\n\r\ndf -h\r\n",
    )
    assert pasted == SshHost(**host, safe_commands=["uptime", "df -h"])


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"address": "root@db.test"}, "without a user"),
        ({"address": "db.test:22"}, "without a user, port"),
        ({"private_key": " "}, "a private key or a password"),
        ({"private_key": "ssh-ed25519 AAAA"}, "not the .pub file"),
        ({"private_key": "-----BEGIN PRIVATE KEY-----AA-----END PRIVATE KEY-----"}, "damaged"),
        ({"host_key": "SHA256:abc"}, "fingerprint is not enough"),
        ({"host_key": "ssh-ed25519 AAAAC3Nz"}, "incomplete"),
    ],
)
def test_a_mistake_in_a_host_is_named(host, changes, message):
    with pytest.raises(ValidationError, match=message) as caught:
        SshHost(**host | changes)
    assert "OPENSSH" not in str(caught.value)


@pytest.mark.parametrize("form", [(), ("-t", "ecdsa", "-m", "PEM")])
def test_a_key_with_a_passphrase_is_explained(host, tmp_path, form):
    locked = make_key(tmp_path / "locked", "-N", "open sesame", "-a", "1", *form)
    with pytest.raises(ValidationError, match="has a passphrase"):
        SshHost(**host | {"private_key": locked})


def test_lists_and_mappings_may_be_typed_as_lines():
    bot = TelegramBot(token=" bot1:abc\r\n", allowed_chats="7, -1001234567890\r\n8")
    assert bot == TelegramBot(token="1:abc", allowed_chats=[7, -1001234567890, 8])
    program = McpStdioServer(command="mail", args="--box\r\nOld mail", env="KEY = a=b\r\n")
    assert program == McpStdioServer(command="mail", args=["--box", "Old mail"], env={"KEY": "a=b"})
    remote = McpHttpServer(url=" https://mcp.test/ ", headers="X-Key: a:b\r\n")
    assert remote == McpHttpServer(url="https://mcp.test/", headers={"X-Key": "a:b"})


@pytest.mark.parametrize(
    ("kind", "fields", "message"),
    [
        (TelegramBot, {"token": "1:a/../b"}, "A bot token is"),
        (TelegramBot, {"token": "1:a", "allowed_chats": "@family"}, "A chat id is a number"),
        (McpStdioServer, {"command": "mail", "env": "KEY"}, "name=value"),
        (McpStdioServer, {"command": "mail", "env": "export KEY=1"}, "one word"),
        (McpHttpServer, {"url": "mcp.test"}, "not a valid http"),
        (McpHttpServer, {"url": "https://me:pw@mcp.test"}, "not in the URL"),
        (McpHttpServer, {"url": "https://mcp.test", "headers": {"A": "1\r\nB: 2"}}, "one line"),
    ],
)
def test_a_mistake_is_named(kind, fields, message):
    with pytest.raises(ValidationError, match=message):
        kind(**fields)


def test_credentials_show_only_when_revealed(host):
    for config in [
        SshHost(**host, password="hunter22"),
        TelegramBot(token="1:hunter22"),
        McpStdioServer(command="mail", env={"KEY": "hunter22"}),
        McpHttpServer(url="https://mcp.test", headers={"X-Key": "hunter22"}),
    ]:
        assert "hunter22" not in repr(config) + config.model_dump_json()
        assert type(config).model_validate_json(json.dumps(config.revealed())) == config


def test_configs_load_no_large_library():
    code = "import sys, agents.drivers.configs; print({'mcp', 'asyncssh'} & set(sys.modules))"
    root = Path(agents.__file__).parents[1]
    assert subprocess.check_output([sys.executable, "-c", code], cwd=root, text=True) == "set()\n"
