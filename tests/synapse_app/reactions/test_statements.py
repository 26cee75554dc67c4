from django.db import connection
from django.test.utils import CaptureQueriesContext

from agents.scripted import route
from sessions_app.queue import jobs, leases
from synapse_app.reactions import steps
from tests import acts


def test_a_plain_reaction_takes_at_most_22_statements(target, model):
    model.script = lambda prompt: route() if prompt.is_dispatch else "Done."
    acts.react(target)
    delivery = acts.send(target)
    with CaptureQueriesContext(connection) as captured:
        lease = leases.claim(steps.queue, holder="test")
        while lease := jobs.perform(lease):
            pass
    # Here a savepoint stands for BEGIN or COMMIT.
    statements = [query["sql"] for query in captured if "SAVEPOINT" not in query["sql"]]
    print(
        *(
            statement[:60] + " … " + statement.partition(" FROM ")[2][:60]
            for statement in statements
        ),
        sep="\n",
    )
    delivery.refresh_from_db()
    assert delivery.status == "finished"
    # PostgreSQL needs one to lock the session, where SQLite's transaction is the lock.
    assert len(statements) <= 22 + (connection.vendor == "postgresql")
