"""The forms of the target pages."""

from datetime import timedelta
from typing import Any, get_args

from django import forms
from django.utils.text import capfirst
from pydantic import ValidationError
from pydantic.fields import FieldInfo

from sessions_app.pages.editing import EditForm
from synapse_app import wire
from synapse_app.models import Target
from synapse_app.models.targets import HUB_SCHEME
from synapse_app.targets import targets

GRACE_HOURS = targets.ROTATION_GRACE // timedelta(hours=1)


WHEN_BUSY = {
    "": "As in my settings",
    "new_session": "Start a new session",
    "queue": "Queue the event",
    "reconsider": "Queue, and reconsider a waiting approval",
}


def _name() -> forms.CharField:
    return forms.CharField(
        label="Name",
        max_length=200,
        help_text="How Activity shows this sender. For the Synapse hub, its token_ref.",
    )


class SecretForm(forms.Form):
    secret = forms.CharField(
        required=False,
        widget=forms.PasswordInput({"autocomplete": "new-password"}),
        help_text="Leave it empty to have one generated. Paste it if the sender makes its own, "
        "as Slack does.",
    )

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        # A refused form never carries the secret back, so the browser keeps the input it has.
        self.fields["secret"].widget.attrs["hx-preserve"] = self.is_bound


class SchemeSelect(forms.RadioSelect):
    def create_option(self, name: str, value: Any, *args: Any, **kwargs: Any) -> dict[str, Any]:
        option = super().create_option(name, value, *args, **kwargs)
        option["attrs"]["data-chat"] = wire.SCHEMES[value].is_chat
        return option


class NewTargetForm(SecretForm):
    token_ref = _name()
    scheme = forms.ChoiceField(
        label="Sender",
        choices=[(name, f"{s.label}\n{s.hint}") for name, s in wire.SCHEMES.items()],
        initial=HUB_SCHEME,
        widget=SchemeSelect,
    )
    queue = forms.BooleanField(
        label="Queue events while their conversation is busy",
        required=False,
        initial=True,
        help_text="Quick messages then stay in one session. It applies to this target alone.",
    )


class DetailsForm(EditForm, forms.Form):
    token_ref = _name()
    when_busy = forms.ChoiceField(
        label="When its conversation is busy", required=False, choices=WHEN_BUSY
    )
    shares_memory = forms.BooleanField(
        label="Share my notes with those whom it answers",
        required=False,
        help_text=(
            "Whoever writes there can then ask the agent for them. The agent can also search "
            "history, and asks you before it passes on what it finds."
        ),
    )

    def __init__(self, data: Any = None, *, target: Target) -> None:
        super().__init__(data, initial={name: getattr(target, name) for name in self.base_fields})
        if not (target.sender.is_chat or target.scheme == wire.Mail.name):
            del self.fields["shares_memory"]


class RotateForm(SecretForm):
    keep_old = forms.BooleanField(
        label=f"Accept the old secret for {GRACE_HOURS} more hours",
        required=False,
        initial=True,
        help_text="That leaves time to update the sender. Switch it off if the secret has leaked.",
    )


class OptionsForm(EditForm, forms.Form):
    """A scheme's options as a form. Its cleaned data are a target's options."""

    use_required_attribute = False

    def __init__(
        self, data: Any = None, *, scheme: str, stored: dict[str, Any] | None = None
    ) -> None:
        prefix = "options" if scheme == wire.CustomHmac.name else scheme
        super().__init__(data, prefix=prefix, initial=stored)
        model = wire.SCHEMES[scheme].options_model
        assert model
        self._model = model
        for name, option in model.model_fields.items():
            self.fields[name] = _option_field(option)

    def clean(self) -> None:
        # A field that was not sent at all keeps its default.
        for name, option in self.fields.items():
            if option.widget.value_omitted_from_data(self.data, {}, self.add_prefix(name)):
                self.cleaned_data[name] = self.get_initial_for_field(option, name)
        try:
            self._model.model_validate(self.cleaned_data)
        except ValidationError as error:
            for problem in error.errors():
                field = str(problem["loc"][0]) if problem["loc"] else None
                self.add_error(field, capfirst(problem["msg"].removeprefix("Value error, ")) + ".")


def _option_field(option: FieldInfo) -> forms.Field:
    common: dict[str, Any] = {"initial": option.default, "help_text": option.description}
    if choices := get_args(option.annotation):
        return forms.ChoiceField(
            choices=[(choice, choice) for choice in choices], required=False, **common
        )
    if option.annotation is bool:
        return forms.BooleanField(required=False, **common)
    return forms.CharField(required=False, **common)
