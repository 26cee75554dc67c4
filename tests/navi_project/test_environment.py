import pytest
from django.core.exceptions import ImproperlyConfigured

from navi_project.settings import environment, service_urls

env = environment.Env()


def test_a_blank_variable_is_unset_and_a_value_is_taken_literally(monkeypatch):
    monkeypatch.setenv("BLANK", " ")
    monkeypatch.setenv("KEY", " $HOME ")
    assert (env("BLANK", environment.count, 7), env.str("BLANK")) == (7, "")
    assert env.bool("BLANK", default=True) is True
    assert env.str("KEY") == "$HOME"


@pytest.mark.parametrize(
    ("cast", "value"),
    [
        (service_urls.email_settings, "mail://me:hunter2@host"),
        (service_urls.email_settings, "smtp://me:hunter2@host:port"),
        (service_urls.email_settings, "smtp://me:hunter2/@host"),
        (environment.postgres_url, "mysql://me:hunter2@host/navi"),
        (environment.redis_url, "me:hunter2@host"),
        (environment.web_url, "me:hunter2@host"),
    ],
)
def test_an_unusable_url_is_named_and_not_shown(monkeypatch, cast, value):
    monkeypatch.setenv("SOME_URL", value)
    with pytest.raises(ImproperlyConfigured, match=r"^SOME_URL must") as refusal:
        env("SOME_URL", cast)
    assert "hunter2" not in str(refusal.value)


@pytest.mark.parametrize(
    ("url", "port", "security"),
    [
        ("smtps://host:465", 465, ["EMAIL_USE_SSL"]),
        ("SMTPS://host", 465, ["EMAIL_USE_SSL"]),
        ("smtp+ssl://host", 465, ["EMAIL_USE_SSL"]),
        ("smtp+tls://host:465", 465, ["EMAIL_USE_SSL"]),
        ("smtp://host:465", 465, ["EMAIL_USE_SSL"]),
        ("smtp+ssl://host:2465", 2465, ["EMAIL_USE_SSL"]),
        ("smtps://host:587", 587, ["EMAIL_USE_TLS"]),
        ("smtp+tls://host:587", 587, ["EMAIL_USE_TLS"]),
        ("smtp://host:25", 25, []),
    ],
)
def test_mail_gets_the_kind_of_tls_that_its_port_speaks(url, port, security):
    config = service_urls.email_settings(url)
    assert config["EMAIL_PORT"] == port
    assert [name for name in config if name.startswith("EMAIL_USE_")] == security
