"""Celery tasks that span both apps."""

from navi_project import retention
from sessions_app.queue.jobs import chore

prune = chore("navi.prune", retention.prune_as_configured, every=60 * 60)
