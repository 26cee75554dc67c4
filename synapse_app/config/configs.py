"""The `config` of a connection or a channel, whose secrets the file has as references."""

from collections.abc import Mapping
from typing import Any

from agents.drivers.configs import Config
from sessions_app.connections import connections
from sessions_app.errors import Refusal
from synapse_app.config import references
from synapse_app.config.section import Data

ADDRESSES = ("url", "args")
"""No credentials by name, but many services want their key there."""


def shown(config: Config, names: references.SecretNames, *path: str) -> Data:
    """Without the fields that have their default. `path` names the variables."""
    defaults = _defaults(type(config))
    data: Data = {}
    for name, value in config.revealed().items():
        if name in config.CREDENTIALS:
            if value and isinstance(value, dict):
                data[name] = {key: names.secret(value[key], *path, name, key) for key in value}
            elif value:
                data[name] = names.secret(value, *path, name)
        elif name in defaults and value == defaults[name]:
            continue
        elif name not in ADDRESSES:
            data[name] = references.escape(value) if isinstance(value, str) else value
        elif isinstance(value, list):
            data[name] = names.without_keys(value, *path, name)
        else:
            data[name] = names.without_key(value, *path, name)
    return data


def resolved(
    model: type[Config], given: Data, before: Config | None, variables: Mapping[str, str]
) -> Data:
    """With references resolved. An omitted credential stays, and another field is reset."""
    stored = before.revealed() if before else {}
    kept: list[tuple[str, str]] = []

    def value_of(text: Any, name: str, old: Any) -> Any:
        if not isinstance(text, str):
            return text
        if name in model.CREDENTIALS:
            references.refuse_mistyped(text, field=name)
        try:
            return references.resolve(text, variables, field=name)
        except references.Unset as unset:
            variable = str(unset)
        if old in (None, "", {}):
            raise _unset(variable, "none is stored", variables, field=name)
        if name in model.CREDENTIALS or name in ADDRESSES:
            kept.append((name, variable))
        # Or an edit of the text around the reference would be dropped in silence.
        if name not in model.CREDENTIALS and not references.could_be(text, str(old)):
            raise _unset(variable, "the rest of this value has changed", variables, field=name)
        return old

    config = _defaults(model) if before else {}
    for name, value in given.items():
        old = stored.get(name)
        if name in model.CREDENTIALS and isinstance(value, dict):
            inner = old if isinstance(old, dict) else {}
            config[name] = {key: value_of(value[key], name, inner.get(key)) for key in value}
        elif name in ADDRESSES and isinstance(value, list):
            listed = dict(enumerate(old or ()))
            config[name] = [value_of(each, name, listed.get(n)) for n, each in enumerate(value)]
        elif value is not None or name not in model.model_fields:
            config[name] = value_of(value, name, old)
    if before and kept and connections.merged(before, config).destination != before.destination:
        name, variable = kept[0]
        why = "a stored credential is never sent to a new destination"
        raise _unset(variable, why, variables, field=name, code="credentials_needed")
    return config


def _unset(variable: str, why: str, variables: Mapping[str, str], **details: str) -> Refusal:
    if variables:
        return Refusal(f"Set the variable {variable}, since {why}.", **details)
    where = "Only the command apply_config reads variables."
    return Refusal(f"Write the value in place of ${{{variable}}}, since {why}. {where}", **details)


def _defaults(model: type[Config]) -> Data:
    return {
        name: each.get_default(call_default_factory=True)
        for name, each in model.model_fields.items()
        if not each.is_required() and name not in model.CREDENTIALS
    }
