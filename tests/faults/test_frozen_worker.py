from contextlib import ExitStack

import pytest

from tests.faults.agent import Moment
from tests.faults.aim import FINALISING, event_at
from tests.faults.audit import audit
from tests.stack import eventually, frozen

TABLES = [
    "sessions_app_dailyusage",
    "sessions_app_message",
    "sessions_app_notification",
    "sessions_app_run",
    "sessions_app_session",
    "sessions_app_toolcall",
    "synapse_app_delivery",
    "sessions_app_outboxmessage",
]


def contents(navi):
    return {table: navi.postgres.query(f"SELECT * FROM {table} ORDER BY id") for table in TABLES}


def jobs_dropped(navi):
    return len(navi.stack.logged("work.lease_lost") + navi.stack.logged("work.abandoned"))


@pytest.mark.parametrize(
    "moment",
    [
        Moment.DISPATCH,
        pytest.param(Moment.REPLY, marks=pytest.mark.faults),
        Moment.SENDING,
        FINALISING,
    ],
)
def test_a_worker_that_thaws_past_its_lease_writes_and_sends_nothing(cluster, moment):
    navi = cluster.up()
    with ExitStack() as frost:
        with event_at(navi, moment) as worker:
            frost.enter_context(frozen(worker.pid))
        audit(navi)
        undelivered = "SELECT id FROM sessions_app_outboxmessage WHERE due_at IS NOT NULL"
        eventually(lambda: not navi.postgres.query(undelivered))
        unindexed = (
            "SELECT id FROM synapse_app_delivery WHERE to_index UNION SELECT id FROM "
            "sessions_app_message WHERE to_index"
        )
        eventually(lambda: not navi.postgres.query(unindexed))
        before, dropped = contents(navi), jobs_dropped(navi)

    eventually(lambda: jobs_dropped(navi) > dropped)
    assert contents(navi) == before
    assert len(navi.agent.times(navi.acked[0], Moment.SENDING)) == 1


@pytest.mark.parametrize("moment", [Moment.SENDING, FINALISING])
def test_a_thawed_worker_finishes_what_nobody_took_from_it(navi, moment):
    navi.up(workers=1)
    with ExitStack() as frost:
        with event_at(navi, moment) as worker:
            frost.enter_context(frozen(worker.pid))
        navi.outlast_the_lease()
    audit(navi)
