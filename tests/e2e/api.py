"""Drives live processes through REST."""

from tests.stack import eventually

TIMEOUT = 120


def post(api, path, **body):
    return api.post(path, json=body, timeout=TIMEOUT).raise_for_status().json()


def listed(api, path, count, **filters):
    """The rows, oldest first, once there are that many."""

    def rows():
        found = api.get(path, params=filters).json()["results"]
        return len(found) >= count and found[::-1]

    return eventually(rows, timeout=TIMEOUT, interval=0.2)


def finished(api, count):
    return listed(api, "/synapse-deliveries", count, status="finished")
