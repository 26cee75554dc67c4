from unittest import mock

import pytest
from django.test import Client

from navi_project.settings import data_folder
from sessions_app.accounts import keys
from sessions_app.connections import connections
from sessions_app.consent import buttons
from sessions_app.encryption import digest_under, keyed_digest
from sessions_app.errors import Forbidden
from sessions_app.live.handshake import Handshake
from sessions_app.models import Channel, Connection, SharedKey
from synapse_app.models import Target
from tests.belongings import furnished, undone
from tests.navi_project.commands import manage


@pytest.fixture
def use(db, settings):
    """Starts as a process would that has these keys, and says whether it may go on."""

    def use(key, *fallbacks):
        settings.SECRET_KEY, settings.SECRET_KEY_FALLBACKS = key, fallbacks
        return keys.adopt_secret_keys()

    assert use("old")
    return use


def test_all_that_is_stored_outlasts_the_old_key_and_its_buttons_do_not(use, model, settings):
    with furnished(model, settings) as things:
        bot = things["connection"]
        identity = connections.identity(bot, connections.config_of(bot))
        button = buttons.token(things["approval"], things["channel"], "deny")

        assert use("old", "new")
        assert use("new", "old")
        with undone():
            assert buttons.press(button, through=Channel.objects.all()).startswith("Denied")
        assert not use("old"), "It could not read what the others write."
        assert not use("new"), "Nothing has been encrypted anew yet."
        assert use("new", "old")
        assert "now encrypted" in manage("rotate_key").out
        assert use("new")

        assert Target.objects.get(pk=things["target"].pk).secret == things["target"].secret
        bot = Connection.objects.get(pk=bot.pk)
        assert connections.identity(bot, connections.config_of(bot)) == identity
        with pytest.raises(Forbidden):
            buttons.press(button, through=Channel.objects.all())
        assert "First set SECRET_KEY" in manage("rotate_key").error


def test_a_login_outlasts_the_key_though_its_socket_comes_back_before_its_page(use, user):
    browser = Client()
    browser.force_login(user)
    assert use("new", "old")
    cookie = f"sessionid={browser.cookies['sessionid'].value}".encode()
    headers = [(b"host", b"localhost"), (b"origin", b"http://localhost"), (b"cookie", cookie)]
    assert Handshake({"path": "/ws/user", "headers": headers}).membership().user == user
    assert browser.get("/app/settings/account").status_code == 200
    manage("rotate_key")
    assert use("new")
    assert browser.get("/app/settings/account").status_code == 200


def test_a_generated_key_is_replaced_in_its_file_even_after_a_crash(
    use, target, settings, tmp_path
):
    settings.NAVI_KEY_FILE = file = tmp_path / "secret_key"
    file.write_text("old")
    with (
        mock.patch.object(keys, "encrypt_anew", side_effect=KeyboardInterrupt),
        pytest.raises(KeyboardInterrupt),
    ):
        manage("rotate_key")
    assert use(*data_folder.generated_keys(file))
    manage("rotate_key")
    [new] = data_folder.generated_keys(file)
    assert new != "old"
    assert use(new)
    assert Target.objects.get().secret == target.secret
    assert file.stat().st_mode & 0o077 == 0


def test_a_released_database_keeps_its_digests_if_the_key_changes_with_the_upgrade(use):
    SharedKey.objects.all().delete()
    SharedKey.objects.create(name="fingerprint", value=digest_under("old", "fingerprint", ""))
    assert use("new", "old")
    assert keyed_digest("target", "x") == digest_under("old", "target", "x")
