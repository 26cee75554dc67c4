import pytest
from django.utils import timezone

from sessions_app.models import Probe
from sessions_app.queue import jobs
from sessions_app.queue.leases import Queue


class Bench:
    """The one queue that workers see. Its rows are probes, and `handle` is the test's to set."""

    def __init__(self):
        self.handle = lambda lease: lease.release(results="done")
        self.queue = Queue(
            Probe,
            handle=lambda lease: self.handle(lease),
            give_up=lambda lease, reason, detail: lease.release(results=reason),
        )

    def add(self, user, **fields):
        return Probe.objects.create(workspace=user.workspace, **{"due_at": timezone.now()} | fields)

    def row(self, job):
        return Probe.objects.get(pk=job.pk)

    def expire(self, job):
        Probe.objects.filter(pk=job.pk).update(due_at=timezone.now())


@pytest.fixture
def bench(monkeypatch):
    bench = Bench()
    monkeypatch.setattr(jobs, "tasks", lambda: {bench.queue: bench.queue})
    monkeypatch.setattr(jobs, "chores", {})
    return bench
