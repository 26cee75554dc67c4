from datetime import timedelta

import pytest
from django.db import transaction
from django.utils import timezone

from sessions_app.models import Probe
from sessions_app.notifications.transports.base import SendError
from sessions_app.queue import leases
from sessions_app.queue.leases import LeaseLost, claim
from tests.factories import UserFactory


def test_a_row_is_claimed_only_when_due_and_by_one_worker(bench, user):
    bench.add(user, due_at=None)
    bench.add(user, due_at=timezone.now() + timedelta(hours=1))
    due = bench.add(user)
    assert claim(bench.queue, holder="a").job == due
    assert claim(bench.queue, holder="b") is None


@pytest.mark.parametrize("heir", ["another worker", "a"])
def test_a_lease_that_was_taken_over_fences_its_whole_transaction(bench, user, heir):
    job = bench.add(user)
    stale = claim(bench.queue, holder="a")
    bench.expire(job)
    assert claim(bench.queue, holder=heir).job.crashes == 1

    with pytest.raises(LeaseLost), transaction.atomic():
        bench.add(user)
        stale.write(results="stale")
    assert Probe.objects.get().results is None


def test_a_released_lease_can_write_no_more(bench, user):
    bench.add(user)
    lease = claim(bench.queue, holder="a")
    lease.release()
    with pytest.raises(LeaseLost):
        lease.write()


def test_a_worker_whose_heartbeat_is_late_keeps_what_it_is_working_on(bench, user):
    job = bench.add(user)
    lease = claim(bench.queue, holder="a")
    bench.expire(job)
    assert leases.claim_row(bench.queue, job.pk, holder="a", busy=True) is None
    assert claim(bench.queue, holder="b") is None
    lease.write()


def test_only_its_holder_extends_a_lease(bench, user):
    job = bench.add(user)
    claim(bench.queue, holder="a")
    for holder, is_extended in [("b", False), ("a", True)]:
        bench.expire(job)
        leases.extend(Probe, [job.pk], holder=holder)
        assert (bench.row(job).due_at > timezone.now()) == is_extended


def test_users_take_turns(bench, user):
    other = UserFactory()
    a1, a2, a3, b1, b2 = (bench.add(owner) for owner in [user, user, user, other, other])
    order, last = [], 0
    while lease := claim(bench.queue, holder="a", after_workspace=last):
        order.append(lease.job)
        last = lease.job.workspace_id
    assert order == [a1, b1, a2, b2, a3]


def test_a_row_that_is_handed_back_is_due_at_once_and_blameless(bench, user):
    given, kept = bench.add(user), bench.add(user)
    old, _ = claim(bench.queue, holder="a"), claim(bench.queue, holder="a")
    leases.hand_back(Probe, holder="a", keep=[kept.pk])
    with pytest.raises(LeaseLost):
        old.write()
    heir = claim(bench.queue, holder="b")
    assert (heir.job, heir.job.crashes) == (given, 0)
    assert claim(bench.queue, holder="b") is None


def test_a_recalled_lease_starts_no_side_effect(bench, user):
    bench.add(user)
    lease = claim(bench.queue, holder="a")
    lease.recalled = True
    with pytest.raises(LeaseLost), lease.act():
        pytest.fail("It acted.")
    assert not lease.acting


@pytest.mark.parametrize(
    ("retries", "retry_after", "least"),
    [(0, None, 1), (3, None, 8), (3, 2, 8), (0, 90, 90), (500, None, 300), (0, 10**6, 3600)],
)
def test_a_retry_backs_off_and_honours_retry_after(bench, user, retries, retry_after, least):
    lease = leases.Lease(bench.add(user, retries=retries))
    fields = lease.next_try(SendError("Busy.", retry_after=retry_after), patience=3600)
    assert least <= (fields["due_at"] - fields["retrying_since"]).total_seconds() <= least * 1.25
    assert fields["retries"] == retries + 1


def test_retries_end_with_patience(bench, user):
    job = bench.add(user, retrying_since=timezone.now() - timedelta(hours=1))
    assert leases.Lease(job).next_try(SendError("Busy."), patience=3600) is None
