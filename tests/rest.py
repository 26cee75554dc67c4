"""Calls the REST API as a script would."""

from django.db import connection
from django.test.utils import CaptureQueriesContext
from rest_framework.test import APIClient

from sessions_app.accounts import accounts


def client_of(user, workspace=None, **token):
    headers = {"Authorization": f"Bearer {accounts.create_token(user=user, **token)}"}
    return APIClient(headers=headers | ({"Navi-Workspace": workspace.slug} if workspace else {}))


def listed(client, url, field="id"):
    response = client.get(url)
    assert response.status_code == 200, response.content
    return [row[field] for row in response.json()["results"]]


def refusal(response):
    return response.status_code, response.json()["code"]


def queries_of(client, url):
    client.get(url)  # a token's first use is recorded
    with CaptureQueriesContext(connection) as captured:
        assert client.get(url).status_code == 200
    return [query["sql"] for query in captured]
