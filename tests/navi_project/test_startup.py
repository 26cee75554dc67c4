"""Configuration and the commands that a first start needs, as real processes."""

import socket
import stat
import tomllib

import pytest

from tests.stack import ROOT, Stack

pytestmark = pytest.mark.once


@pytest.fixture(scope="module")
def stack():
    with Stack() as fresh:
        yield fresh


def test_a_fresh_folder_is_private_and_keeps_only_a_tokens_hash(stack):
    stack.manage(
        "add_user", "Éva", "--role", "Admin", "--password-stdin", stdin="a long phrase\r\n"
    )
    (token,) = stack.manage("api_token", "éva").stdout.splitlines()
    data = stack.folder / "data"
    assert token.startswith("navi_")
    assert stat.S_IMODE(data.stat().st_mode) == 0o700
    assert not any(token.encode() in path.read_bytes() for path in data.iterdir() if path.is_file())
    assert "exists" in stack.manage("add_user", "ÉVA", check=False).stderr


@pytest.mark.parametrize(
    "variables",
    [
        {"REDIS_URL": "redis://127.0.0.1/0"},
        {"DATABASE_URL": "mysql://127.0.0.1/navi"},
        {"NAVI_CONCURRENCY": "many"},
        {"NAVI_PUBLIC_URL": "navi.example.com"},
        {"NAVI_TRUSTED_PROXIES": "nginx"},
        {"NAVI_TIME_ZONE": "Mars/Olympus"},
    ],
    ids=lambda variables: next(iter(variables)),
)
def test_an_unusable_variable_is_named_in_one_line(stack, variables):
    (line,) = stack.manage("serve", check=False, **variables).stderr.splitlines()
    assert next(iter(variables)) in line


def test_an_env_file_is_read_as_windows_saves_it_and_the_defaults_are_safe(stack, tmp_path):
    (tmp_path / "env").write_bytes(b"\xef\xbb\xbfNAVI_MODEL=a/b \r\nNAVI_MODEL_API_KEY=$key\r\n")
    code = (
        "from django.conf import settings as s; print(s.NAVI_MODEL, s.NAVI_MODEL_API_KEY, s.DEBUG)"
    )
    done = stack.manage("shell", "--no-imports", "-c", code, NAVI_ENV_FILE=str(tmp_path / "env"))
    assert done.stdout == "a/b $key False\n"


def test_a_letter_that_the_locale_lacks_is_named(stack, tmp_path):
    (tmp_path / "env").write_text("NAVI_EMAIL_FROM=Zoë <navi@example.com>")
    ascii_only = {"LC_ALL": "POSIX", "PYTHONUTF8": "0"}
    done = stack.manage("doctor", check=False, NAVI_ENV_FILE=str(tmp_path / "env"), **ascii_only)
    (line,) = done.stderr.splitlines()
    assert "NAVI_EMAIL_FROM" in line


def test_serve_names_a_bad_profile_file_and_a_taken_port(stack):
    (stack.folder / "data/profiles").mkdir(parents=True)
    (stack.folder / "data/profiles/broken.toml").write_text("name = ")
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = stack.manage("serve", "--port", str(taken.getsockname()[1]), check=False)
    assert "broken.toml" in done.stderr
    assert "already in use" in done.stderr


@pytest.mark.parametrize("arguments", [["--version"], ["version"], ["serve", "--version"]])
def test_the_version_is_navis_even_if_it_is_misconfigured(stack, arguments):
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert stack.manage(*arguments, NAVI_CONCURRENCY="many").stdout == f"{project['version']}\n"
