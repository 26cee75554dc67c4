"""What must leave an entry in the audit trail. A new model counts as set-up until named here."""

NOT_SET_UP = {
    # The work itself, and its bookkeeping
    *("Delivery", "Attempt", "DedupeKey", "Batch", "Conversation", "Poller", "RefusedRequest"),
    *("Session", "Message", "Run", "ToolCall", "LongResult", "DailyUsage", "Probe", "ModelTry"),
    *("Backtest", "BacktestCase", "ModelOutage", "OutboxMessage", "OutboxEvent", "Backoff"),
    *("Notification", "UnreadMark", "Submission", "SharedKey", "WorkerProcess"),
    *("SlackSocket", "PairingCode", "Erasure"),
}
BOOKKEEPING = {
    *("due_at", "epoch", "updated_at", "last_used_at", "last_login", "problem"),
    *("told_of_model_trouble", "pairing_digest", "pairing_for_id", "pairing_valid_until"),
}
"""Columns of the set-up that change with its use."""


def _meaning(row):
    """Encrypted text differs each time that it is saved, so only its presence can be compared."""
    return {
        name: str(value).startswith("gAAAA") or value
        for name, value in (row or {}).items()
        if name not in BOOKKEEPING
    }


def is_recorded(before, after):
    """Both are as `test_isolation.rows` gives them."""
    return any(model == "AuditEntry" for model, _ in after.keys() - before.keys())


def unrecorded(before, after):
    """The models whose rows have changed with no entry to show for it."""
    if is_recorded(before, after):
        return []
    keys = [key for key in before.keys() | after.keys() if before.get(key) != after.get(key)]
    changed = {key[0] for key in keys if _meaning(before.get(key)) != _meaning(after.get(key))}
    return sorted(changed - NOT_SET_UP)
