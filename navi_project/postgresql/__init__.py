"""Django's PostgreSQL backend, with timeouts that also hold behind PgBouncer."""
