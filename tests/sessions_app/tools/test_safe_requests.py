import pytest
from django.urls import reverse

from agents.drivers.configs import HttpApi
from agents.scripted import call
from sessions_app.connections import connections
from sessions_app.errors import Refusal
from sessions_app.models import Approval
from sessions_app.tools import http
from tests import acts
from tests.factories import RuleFactory
from tests.servers.website import website

LABELS = "POST /repos/me/app/issues/*/labels"


def is_safe(path, pattern=LABELS, **arguments):
    api = HttpApi(url="https://example.org/api/", safe_requests=pattern)
    return http.is_safe(api, {"method": "POST", "path": path} | arguments)


@pytest.mark.parametrize("pattern", [LABELS, "\ufeffpost  api/repos/me/app/issues/*/labels\r\n"])
@pytest.mark.parametrize("start", ["", "/", "/api/", "https://example.org/api/"])
def test_a_request_is_allowed_however_its_path_is_written(pattern, start):
    assert is_safe(f"{start}repos/me/app/issues/7/labels", pattern)


@pytest.mark.parametrize(
    "segment",
    ["", ".", "..", "7/comments", "7%2Fcomments", "%37", "7;x", "7:close", "7?", "7#", "*"],
)
def test_a_star_is_one_plain_segment_of_what_is_sent(segment):
    assert not is_safe(f"/repos/me/app/issues/{segment}/labels")


@pytest.mark.parametrize(
    "more", [{"method": "DELETE"}, {"query": {"sudo": "root"}}, {"body": "a=1&%5Fmethod=DELETE"}]
)
def test_another_method_or_a_query_asks(more):
    assert not is_safe("/repos/me/app/issues/7/labels", **more)


@pytest.mark.parametrize(
    "typed", ["/x", "* /x", "POST /x/**", "POST /x?a=*", "POST https://example.org/x", "POST /../x"]
)
def test_a_pattern_that_would_mislead_is_refused(typed):
    with pytest.raises(Refusal) as refusal:
        connections.parse("http", {"url": "https://example.org", "safe_requests": [typed]})
    assert refusal.value.field == "safe_requests"


def test_the_form_tries_patterns_on_past_calls_and_a_saved_one_stops_the_asking(
    admin, admin_target, model, client
):
    RuleFactory(workspace=admin.workspace, action="route")

    def send(path):
        model.queue(call("http_send", connection="forge", method="POST", path=path), "Done.")
        acts.react(admin_target)
        if asked := Approval.objects.filter(status="pending").first():
            acts.decide(asked, "deny")
            acts.work()
        return bool(asked)

    with website() as site:
        forge = connections.create(
            workspace=admin.workspace, kind="http", name="forge", config=site.config()
        )
        assert send("/issues/1/labels")
        assert send("/issues/1/comments")
        client.force_login(admin)
        typed = {"safe_requests": "POST /issues/*/labels"}
        page = client.post(reverse("connection-patterns", args=[forge.pk]), typed)
        assert [(c.arguments["request"], c.would_allow) for c in page.context["past_calls"]] == [
            ("POST /api/issues/1/comments", False),
            ("POST /api/issues/1/labels", True),
        ]
        connections.update(connection=forge, config=typed)
        assert not send("/issues/2/labels")
        assert [path for _, path, *_ in site.requests] == ["/api/issues/2/labels"]
