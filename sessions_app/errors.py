"""Why a request cannot be granted. Every door shows the message as it is."""

from django.core.exceptions import ValidationError
from django.db import models


class Refusal(Exception):
    def __init__(self, message: str, *, code: str = "invalid", field: str | None = None) -> None:
        super().__init__(message)
        self.code = code
        self.field = field


class Conflict(Refusal):
    """The request is sound, but not in the state that things are in."""


class Forbidden(Refusal):
    """The person's or the workspace's role does not allow it."""


class Missing(Refusal):
    """It does not exist, or not for whoever asks."""


def check_fields(row: models.Model, *, exclude: list[str]) -> None:
    """Refuse the first value that the model's own fields do not allow."""
    try:
        row.clean_fields(exclude=exclude)
    except ValidationError as error:
        field, problems = next(iter(error.message_dict.items()))
        raise Refusal(problems[0], field=field) from error
