"""This app's Celery tasks. A `task` claims one due row and works on it; a `chore` recurs."""

from sessions_app.connections import access_tokens, mcp_servers
from sessions_app.files import storage
from sessions_app.notifications import outbox
from sessions_app.on_call import escalations, rota
from sessions_app.providers import outages, probes
from sessions_app.queue import recovery, uptime
from sessions_app.queue.jobs import chore, task
from sessions_app.runs import runner
from sessions_app.slack import sockets

run_agent = task("sessions.run_agent", runner.queue)
send_message = task("sessions.send_message", outbox.queue)
escalate = task("sessions.escalate", escalations.queue)
check_models = task("sessions.check_models", probes.queue)
hold_slack_socket = task("sessions.hold_slack_socket", sockets.queue)

watch_clock = chore("sessions.watch_clock", recovery.ClockWatch(), every=2)
watch_outages = chore("sessions.watch_outages", outages.watch, every=1)
sweep_files = chore("sessions.sweep_files", storage.sweep, every=2)
note_uptime = chore("sessions.note_uptime", uptime.beat, every=uptime.BEAT_SECONDS)
store_handovers = chore("sessions.store_handovers", rota.store_handovers, every=600)
renew_sign_ins = chore("sessions.renew_sign_ins", access_tokens.renew_due, every=2)
tend_mcp_servers = chore("sessions.tend_mcp_servers", mcp_servers.tend, every=1)
match_slack_sockets = chore("sessions.match_slack_sockets", sockets.match_channels, every=10)
