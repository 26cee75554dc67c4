import pytest
from allauth.mfa.models import Authenticator
from django.test import Client

from sessions_app.accounts import keys
from tests import admin_site
from tests.authenticator import ACCOUNT, Phone
from tests.factories import PASSWORD, UserFactory
from tests.navi_project.commands import manage
from tests.sessions_app.pages.test_login import attempt, is_signed_in

CODE = "/app/login/code"


@pytest.fixture
def ida(db):
    return UserFactory(username="ida", admin=True)


@pytest.fixture
def phone(ida):
    client = Client()
    attempt(client, "ida")
    return Phone(client)


def sign_in(code):
    client = Client()
    attempt(client, "ida")
    client.post(CODE, {"code": code})
    return client


def trail(user):
    entries = user.workspace.audit_entries.filter(action__startswith="second_factor")
    return [entry.action.partition(".")[2] for entry in entries.order_by("id")]


@pytest.mark.parametrize(("door", "end"), [("/app/login", "/app/"), ("/admin/login/", "/admin/")])
def test_a_password_alone_opens_nothing_at_either_door(client, phone, door, end):
    assert attempt(client, "ida", path=door).url == CODE
    assert client.post(CODE, {"credential": "{}"}).url == CODE
    closed = [client.get(url).status_code for url in ("/app/activity", "/admin/", "/members")]
    assert (closed, is_signed_in(client)) == ([302, 302, 401], False)

    code = phone.code()
    assert client.post(CODE, {"code": f" {code[:3]} {code[3:]}"}).url == end
    assert is_signed_in(client)


def test_a_code_opens_nothing_without_the_password(client, phone):
    assert client.post(CODE, {"code": phone.code()}).url == "/app/login"
    assert not is_signed_in(client)


def test_each_code_works_once(phone):
    assert len(phone.recovery_codes) == 10
    for code in (phone.code(), phone.recovery_codes[3]):
        assert [is_signed_in(sign_in(code)) for _ in range(2)] == [True, False]


def test_codes_outlast_a_change_of_the_secret_key(phone, settings):
    settings.SECRET_KEY, settings.SECRET_KEY_FALLBACKS = "a newer key", [settings.SECRET_KEY]
    keys.encrypt_anew()
    settings.SECRET_KEY_FALLBACKS = []
    assert all(is_signed_in(sign_in(code)) for code in (phone.code(), phone.recovery_codes[0]))


def test_five_wrong_codes_end_the_guessing_from_any_address(ida, phone, client):
    for wrong in ("000000", "１２３４５６", "x", "1" * 500, "12345678"):
        sign_in(wrong)
    attempt(client, "ida", REMOTE_ADDR="192.0.2.7")

    assert "Wait 15" in client.post(CODE, {"code": phone.code()}, REMOTE_ADDR="192.0.2.7").text
    assert trail(ida) == ["added", *["refused"] * 5]


def test_switching_it_on_takes_the_password_and_ends_other_logins(ida, client):
    other = Client()
    for each in (client, other):
        attempt(each, "ida")
    assert client.get(f"{ACCOUNT}/second-factor/on").url.startswith(f"{ACCOUNT}/confirm?")

    phone = Phone(client)

    assert [each.get(ACCOUNT).status_code for each in (client, other)] == [200, 302]
    assert phone.recovery_codes[0] not in client.get(f"{ACCOUNT}/recovery-codes").text
    assert phone.key not in str([*Authenticator.objects.values_list("data")])


def test_it_takes_a_code_to_renew_the_recovery_codes_or_switch_it_off(ida, phone):
    client, off = sign_in(phone.code()), f"{ACCOUNT}/second-factor/off"
    client.post(f"{ACCOUNT}/confirm", {"password": PASSWORD})
    assert client.post(off).url.startswith(f"{ACCOUNT}/confirm/code?")
    assert Authenticator.objects.exists()

    client.post(f"{ACCOUNT}/confirm/code", {"code": phone.recovery_codes[0]})
    client.post(f"{ACCOUNT}/recovery-codes/new")
    assert not is_signed_in(sign_in(phone.recovery_codes[1]))
    assert "The second factor is off." in client.post(off, follow=True).text

    assert not Authenticator.objects.exists()


@pytest.mark.parametrize("by", ["command", "admin"])
def test_the_operator_lets_in_someone_who_has_lost_everything(
    ida, phone, client, by, django_capture_on_commit_callbacks
):
    if by == "command":
        assert manage("reset_second_factor", "IDA").out == "ida now signs in without a code.\n"
    else:
        page = admin_site.url(Authenticator.objects.get(type="totp"), "delete")
        with django_capture_on_commit_callbacks(execute=True):
            admin_site.superuser().post(page, {"post": "yes"})

    assert attempt(client, "ida").url == "/app/"
    assert (Authenticator.objects.exists(), trail(ida)[-1]) == (False, "removed")


def test_the_admins_login_is_for_staff_and_lets_a_person_change_accounts(user, phone, client):
    assert "not a staff account" in attempt(client, user.username, path="/admin/login/").text
    attempt(client, user.username)
    assert client.get("/admin/", follow=True).status_code == 200

    attempt(client, "ida", path="/admin/login/")

    assert client.post(CODE, {"code": phone.code()}).url == "/admin/"
