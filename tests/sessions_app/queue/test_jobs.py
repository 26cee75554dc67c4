from unittest.mock import Mock

import pytest
from django.db import InterfaceError, InternalError, OperationalError

from sessions_app.queue import jobs
from sessions_app.queue.leases import claim
from tests import acts


def test_a_bug_fails_its_row_and_no_other(bench, user):
    broken, sound = bench.add(user), bench.add(user)
    bench.handle = lambda lease: lease.release(results=1 / (lease.job == sound))
    acts.work()
    assert [bench.row(job).results for job in (broken, sound)] == ["internal_error", 1]


@pytest.mark.parametrize("error", [OperationalError, InterfaceError, InternalError])
def test_a_database_outage_fails_nothing(bench, transactional_db, user, error):
    job = bench.add(user)
    bench.handle = Mock(side_effect=error)
    acts.work()
    assert bench.row(job).results is None

    bench.handle = lambda lease: lease.release(results="done")
    bench.expire(job)
    acts.work()
    assert bench.row(job).results == "done"


def test_a_row_fails_after_two_crashes_among_others_and_two_alone(bench, user):
    job = bench.add(user)
    bench.handle = Mock(return_value=None)  # it never lets go, as if its worker had died
    while bench.row(job).results is None:
        bench.expire(job)
        acts.work()
    assert (bench.row(job).results, bench.handle.call_count) == ("worker_crashed", 4)


def test_progress_clears_a_row_of_suspicion(bench, user):
    bench.add(user, crashes=3, strikes=1)
    lease = claim(bench.queue, holder="a")
    assert jobs.is_suspect(lease)
    lease.progress()
    assert not jobs.is_suspect(lease)
