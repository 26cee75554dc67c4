"""`permissions`: the tools and the calls that no longer ask."""

import json
from collections.abc import Hashable

from rest_framework import serializers

from agents.text import clip, name_the_nearest, parse_json
from sessions_app.consent import approvals
from sessions_app.consent.conditions import Condition
from sessions_app.errors import Refusal
from sessions_app.models import Connection, Grant
from synapse_app.api.grants import NewGrant
from synapse_app.config.section import Data, Entry, Field, Item, Items, ListSection, folded
from synapse_app.preferences import permissions


class Permissions(ListSection):
    key, noun = "permissions", "permission"
    shape = NewGrant

    def own_fields(self) -> dict[str, Field]:
        return {
            "connection": serializers.CharField(
                required=False, help_text="With `only`: the host or site that it is for."
            ),
            "only": serializers.CharField(
                required=False,
                trim_whitespace=False,
                help_text="The one command, request, document or profile that it covers.",
            ),
            "fixed": serializers.CharField(
                required=False,
                help_text="For an MCP tool: the arguments that a call must have, as JSON.",
            ),
            "free": serializers.ListField(
                child=serializers.CharField(trim_whitespace=False),
                required=False,
                help_text="With `fixed`: the arguments that may have any value.",
            ),
        }

    def items(self) -> Items:
        items: Items = {}
        for grant in self.workspace.grants.select_related("connection").order_by("pk"):
            data = _data(grant)
            if data is None:
                items[grant.pk] = Item(str(grant), {"tool": grant.pk}, [grant], is_exported=False)
            else:
                name = " ".join(data[part] for part in ("tool", "only") if part in data)
                items.setdefault(self.identity(data), Item(name, data, [])).row.append(grant)
        return dict(sorted(items.items(), key=lambda pair: str(pair[0])))

    def identity(self, data: Data) -> Hashable:
        connection, free = folded(data.get("connection", "")), sorted(data.get("free", ()))
        return data["tool"], connection, data.get("only", ""), data.get("fixed", ""), *free

    def save(self, entry: Entry, stored: Item | None) -> None:
        if stored:
            return
        fields, by = entry.fields, self.job.by.user
        if fields.keys() == {"tool"}:
            permissions.stop_asking(workspace=self.workspace, tool=fields["tool"], by=by)
        else:
            permissions.allow(
                tool=fields["tool"],
                only=fields.get("only", ""),
                connection=self._connection(fields.get("connection")),
                condition=_condition(fields),
                workspace=self.workspace,
                by=by,
            )

    def remove(self, row: list[Grant]) -> None:
        for grant in row:
            approvals.revoke(grant=grant)

    def _connection(self, name: str | None) -> Connection | None:
        named = {each.name: each for each in self.workspace.connections.all()} if name else {}
        if name and folded(name) not in named:
            message = f"There is no connection “{clip(name, 60)}”. {name_the_nearest(name, named)}"
            raise Refusal(message, field="connection")
        return named.get(folded(name or ""))


def _data(grant: Grant) -> Data | None:
    """None for one that no file could make again."""
    data: Data = {"tool": grant.tool}
    if not grant.scope_digest:
        return data
    if (only := permissions.covered_by(grant)) is None:
        return None
    if only and grant.connection:
        data["connection"] = grant.connection.name
    if only:
        data["only"] = only
    if grant.condition:
        data["fixed"] = json.dumps(grant.condition["fixed"], sort_keys=True, ensure_ascii=False)
        data["free"] = grant.condition["free"]
    return data


def _condition(fields: Data) -> Condition | None:
    if fields.keys().isdisjoint(("fixed", "free")):
        return None
    try:
        fixed = parse_json(fields.get("fixed", "{}"))
    except ValueError:
        fixed = None
    if not isinstance(fixed, dict):
        raise Refusal("""Write a JSON object, such as '{"repo": "app"}'.""", field="fixed")
    return Condition(fixed, sorted({*fields.get("free", ())} - fixed.keys()))
