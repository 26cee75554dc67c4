"""Why a request cannot be granted. Every door shows the message as it is."""


class Refusal(Exception):
    def __init__(self, message: str, *, code: str = "invalid", field: str | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.field = field


class Conflict(Refusal):
    """The request is sound, but not in the state that things are in."""


class Forbidden(Refusal):
    """The account's role does not allow it."""
