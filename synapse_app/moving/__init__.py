"""Moving a person's set-up from their personal workspace into a shared one."""
