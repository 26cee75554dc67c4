"""Who is woken: the rota and its overrides, and the escalation of what needs a person."""
