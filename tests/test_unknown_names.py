"""A misspelt field or filter is refused on every route, and what a GET gave is not."""

import re

import pytest

from tests.belongings import fill, furnished, undone
from tests.rest import client_of


def operations(client, things):
    """Each route of the API as its URL, its method, its filters and its body's fields."""
    schema = client.get("/api/schema").json()
    for path, methods in schema["paths"].items():
        for method, operation in methods.items():
            if "x-role" not in operation:
                continue
            url = re.sub(r"{(\w+)}", lambda name, p=path: str(fill(name[1], p, things)), path)
            filters = [p["name"] for p in operation["parameters"] if p["in"] == "query"]
            body = re.search(r"#/components/schemas/(\w+)", str(operation.get("requestBody")))
            fields = [*schema["components"]["schemas"][body[1]]["properties"]] if body else []
            yield url, method, filters, fields


def assert_refused(response, name, meant):
    assert response.status_code == 400
    [message] = response.json()["field_errors"][name]
    assert message.startswith("There is no such")
    assert not meant or message.endswith(f"Did you mean {meant}?")


def test_every_route_names_the_nearest_and_takes_back_what_it_gave(db, model, settings, subtests):
    with furnished(model, settings, shared=True) as things:
        api = client_of(things["user"], things["workspace"])
        routes = [*operations(api, things)]
        assert len(routes) > 80
        for url, method, filters, fields in routes:
            send = getattr(api, method)
            with subtests.test(f"{method} {url}"), undone():
                for meant in filters or [""]:
                    assert_refused(send(f"{url}?{meant}x=1"), f"{meant}x", meant)
                if url == "/config":
                    continue  # Its body is a file, whose errors name a line.
                for meant in [] if method == "get" else fields or [""]:
                    assert_refused(send(url, {f"{meant}x": 1}), f"{meant}x", meant)
                if method in ("put", "patch"):
                    answer = send(url, api.get(url).json())
                    assert answer.status_code == 200, answer.json()


def test_a_misspelt_condition_makes_no_rule(user):
    answer = client_of(user).post("/synapse-rules", {"action": "ignore", "event_typ": "beat"})
    assert answer.json()["detail"] == "event_typ: There is no such field. Did you mean event_type?"
    assert not user.workspace.rules.exists()


def test_a_misspelt_field_is_found_inside_a_list(user):
    draft = {"rules": [{"action": "ignore"}, {"action": "ignore", "Event_Type": "beat"}]}
    answer = client_of(user).post("/synapse-backtests", draft)
    assert_refused(answer, "rules.1.Event_Type", "event_type")


@pytest.mark.parametrize(
    ("query", "status"),
    [("status=held&status=failed", 400), ("Status=held&format=json&other=", 200)],
)
def test_a_filter_takes_one_value_and_a_blank_one_is_not_given(user, query, status):
    assert client_of(user).get(f"/synapse-deliveries?{query}").status_code == status


def test_a_misspelt_option_or_setting_is_told_the_nearest_too(user):
    api = client_of(user)
    target = {"token_ref": "shop", "scheme": "bearer", "options": {"id_pat": "id"}}
    assert "Did you mean id_path?" in api.post("/synapse-targets", target).json()["detail"]
    channel = {"kind": "ntfy", "config": {"ulr": "https://ntfy.example"}}
    assert "Did you mean url?" in api.post("/channels", channel).json()["detail"]
