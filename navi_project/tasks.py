"""Celery tasks that span both apps."""

from navi_project.operations import retention
from navi_project.server import process
from sessions_app.queue.jobs import chore

prune = chore("navi.prune", retention.prune_as_configured, every=60 * 60)
give_memory_back = chore("navi.give_memory_back", process.give_memory_back, every=20)
