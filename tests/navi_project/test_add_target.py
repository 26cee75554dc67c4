import pytest

from synapse_app.models import Target
from tests.factories import UserFactory
from tests.navi_project.commands import manage


def test_it_prints_the_url_and_the_generated_secret(user, settings):
    settings.NAVI_PUBLIC_URL = "https://navi.example.com"
    out = manage("add_target", user.username.upper(), "ci", "--scheme", "GitHub").out
    target = user.workspace.targets.get(token_ref="ci", scheme="github")
    assert f"URL:    https://navi.example.com/webhooks/{target.pk}\n" in out
    assert f"Secret: {target.secret}\n" in out
    assert "discarded" not in out


def test_it_warns_while_reactions_are_off(db):
    assert "switches reactions on" in manage("add_target", UserFactory(), "hub").out


@pytest.mark.parametrize("typed", [b"s3cret", b"s3cret\r\n", b"\xef\xbb\xbf s3cret \n\n"])
def test_a_secret_from_standard_input_is_not_printed(user, typed):
    assert "s3cret" not in manage("add_target", user, "hub", "--secret-stdin", stdin=typed).out
    assert user.workspace.targets.get().secret == "s3cret"


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["--secret-stdin"], "holds no secret"),
        (["--options", "{"], "--options is not JSON"),
        (["--options", "[]"], "not a JSON object"),
        (["--options", '{"header": "x"}'], "takes no options"),
    ],
)
def test_bad_input_makes_no_target(user, arguments, cause):
    assert cause in manage("add_target", user, "hub", *arguments).error
    assert not Target.objects.exists()
