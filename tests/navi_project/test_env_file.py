import os
from unittest import mock

import pytest
from django.core.exceptions import ImproperlyConfigured

from navi_project.settings.environment import Env


@pytest.fixture
def load(tmp_path):
    """Loads these bytes into an environment of these variables, and returns that environment."""

    def load(content, **variables):
        (tmp_path / ".env").write_bytes(content)
        with mock.patch.dict(os.environ, variables, clear=True):
            Env().load_file(default=tmp_path / ".env")
            return dict(os.environ)

    return load


@pytest.mark.parametrize(
    "content",
    [
        b"NAVI_MODEL=a/b",
        b"NAVI_MODEL = a/b\n",
        b"\tNAVI_MODEL=a/b  # the cheap one\n",
        b'export NAVI_MODEL="a/b" # quoted\n',
        b"\xef\xbb\xbf# Saved on Windows\r\n\r\nNAVI_MODEL='a/b' \r\n",
        b"navi_model=a/b\r",
        b"NAVI_MODEL=first\nNAVI_MODEL=a/b\n",
    ],
)
def test_a_line_is_read_as_people_write_it(load, content):
    assert load(content) == {"NAVI_MODEL": "a/b"}


@pytest.mark.parametrize("value", ["$key", "${HOME}x", "ab#cd", "a=b==", r"C:\new", "ключ"])
def test_a_secret_is_taken_literally(load, value):
    assert load(f"SECRET_KEY={value}\n".encode()) == {"SECRET_KEY": value}


def test_the_environment_wins_and_other_programs_names_keep_their_case(load):
    loaded = load(b"REDIS_URL=redis://cache\nhttps_proxy=p\n", REDIS_URL="")
    assert loaded == {"REDIS_URL": "", "https_proxy": "p"}


@pytest.mark.parametrize(
    "line",
    [b'SECRET_KEY="hunter2', b"SECRET_KEY: hunter2", b"hunter2", b"A=hunter2\0", b"A-B=hunter2"],
)
def test_a_bad_line_is_named_by_its_number_and_not_shown(load, line, capsys):
    with pytest.raises(ImproperlyConfigured, match=r"line 4 of .*\.env") as refusal:
        load(b"A=1\r\n\r\n\r\n" + line)
    assert "hunter2" not in f"{refusal.value}{capsys.readouterr()}"


def test_a_file_that_cannot_be_read_is_named(load, tmp_path):
    with pytest.raises(ImproperlyConfigured, match="not UTF-8"):
        load("A=1".encode("utf-16"))
    (tmp_path / "loop").symlink_to("loop")
    with pytest.raises(ImproperlyConfigured, match="loop cannot be read"):
        load(b"", NAVI_ENV_FILE=str(tmp_path / "loop"))


def test_a_named_file_that_is_missing_is_reported(load, tmp_path, capsys):
    assert "A" not in load(b"A=1", NAVI_ENV_FILE=str(tmp_path / "missing"))
    assert "missing is not a file" in capsys.readouterr().err
