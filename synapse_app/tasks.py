"""This app's Celery tasks. Each claims one due row and works on it."""

from sessions_app.queue.jobs import chore, task
from synapse_app.backtests import work
from synapse_app.clock import batches, expectations, schedules
from synapse_app.erasure import erasures
from synapse_app.history import index, purge, titles
from synapse_app.inbound import pollers
from synapse_app.limits import inactive
from synapse_app.reactions import phone, screening, steps

react = task("synapse.react", steps.queue)
screen_event = task("synapse.screen_event", screening.queue)
backtest = task("synapse.backtest", work.queue)
fire_schedule = task("synapse.fire_schedule", schedules.queue)
check_expectation = task("synapse.check_expectation", expectations.queue)
release_batch = task("synapse.release_batch", batches.queue)
erase = task("synapse.erase", erasures.queue)
poll = task("synapse.poll", pollers.queue)

watch_arrivals = chore("synapse.watch_arrivals", expectations.ArrivalWatch(), every=1)
index_history = chore("synapse.index_history", index.catch_up, every=2)
title_history = chore("synapse.title_history", titles.catch_up, every=2)
purge_index = chore("synapse.purge_index", purge.purge, every=30)
watch_inactive = chore("synapse.watch_inactive", inactive.watch, every=2)
show_typing = chore("synapse.show_typing", phone.show_typing, every=0.5)
