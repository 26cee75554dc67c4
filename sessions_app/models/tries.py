from dataclasses import dataclass
from datetime import datetime

from django.db import models


@dataclass(frozen=True)
class ModelTry:
    """A call of a model that gave no answer, or has given none so far."""

    number: int
    model: str
    began: str
    timeout: float
    """The seconds of silence after which it is given up."""
    seconds: float | None = None
    """None while it goes on."""
    error: str = ""

    @property
    def began_at(self) -> datetime:
        return datetime.fromisoformat(self.began)


class AsksModel(models.Model):
    """A row on whose behalf a model is called."""

    model_tries = models.JSONField(
        null=True, editable=False, help_text="The latest calls that failed, and one that is slow."
    )

    class Meta:
        abstract = True

    @property
    def failed_tries(self) -> list[ModelTry]:
        return [ModelTry(**each) for each in self.model_tries or () if each["seconds"] is not None]

    @property
    def slow_try(self) -> ModelTry | None:
        """The call that its worker is waiting for, if that has been silent for a while."""
        is_held = getattr(self, "holder", "")
        last = ModelTry(**self.model_tries[-1]) if is_held and self.model_tries else None
        return last if last and last.seconds is None else None
