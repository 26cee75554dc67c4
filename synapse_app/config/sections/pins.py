"""`pins`. Each brings a copy of its event, so that it also works where that never arrived."""

import json
from collections.abc import Collection, Hashable
from datetime import UTC
from uuid import UUID

from rest_framework import serializers

from agents.text import clip, parse_json
from sessions_app.errors import Refusal
from synapse_app.api.pins import NewPinSerializer
from synapse_app.backtests import pins
from synapse_app.config.section import Data, Entry, Field, Item, Items, folded
from synapse_app.config.sections.targeted import Targeted
from synapse_app.config.target_names import TargetNames
from synapse_app.models import Delivery, Pin
from synapse_app.routing import rules

# An export has to stay within the limit of a file, however large the pinned events are.
LONGEST_COPY = 50_000
ALL_COPIES = 1_000_000

OF_EVENT = ("target", "event_id", "event_type", "received_at", "natural_key", "envelope")


class Pins(Targeted):
    key, noun = "pins", "pin"
    shape, model = NewPinSerializer, Pin
    most = pins.MAX_PINS
    left_out = {"delivery_id": "`target` and `event_id` name the event."}
    always_shown = ("teaches",)

    def own_fields(self) -> dict[str, Field]:
        def text(help_text: str, *, required: bool = False) -> Field:
            return serializers.CharField(
                required=required, allow_blank=True, trim_whitespace=False, help_text=help_text
            )

        return {
            "target": text("The name of the target at which the event arrived."),
            "event_id": text("As on its receipt.", required=True),
            "event_type": text("As on its receipt."),
            "received_at": serializers.DateTimeField(required=False, default_timezone=UTC),
            "natural_key": text("The conversation key that its sender gave."),
            "envelope": text("The event as JSON. It is needed only if navi does not have it."),
        }

    def items(self) -> Items:
        names, room = TargetNames(self.workspace), ALL_COPIES
        items: Items = {}
        # Answers to reviews can be over the limit for a while, and a file must not be.
        within_limit = self.workspace.pins.order_by("from_review", "-pk")[: pins.MAX_PINS]
        exported = self.workspace.pins.filter(pk__in=within_limit.values("pk"))
        for pin in exported.order_by("received_at", "pk").iterator(chunk_size=5):
            copy = None
            if len(pin.envelope_json) <= LONGEST_COPY:
                copy = json.dumps(json.loads(pin.envelope_json), indent=2, ensure_ascii=False)
            if copy and len(copy.encode()) <= room:
                room -= len(copy.encode())
            else:
                copy = None
            data = self.shown(pin, target=names.name_of(pin.target_id), envelope=copy)
            first = {name: data[name] for name in ("event_type", "target", "event_id")}
            items[pin.pk] = Item(str(pin), self.brief(first | data), pin.pk)
        return items

    def identity(self, data: Data) -> Hashable:
        return folded(data.get("target") or ""), data.get("event_id", "")

    def is_as_stored(self, entry: Entry, stored: Item) -> bool:
        return entry.fields.get("envelope") == stored.data.get("envelope")

    def write(self, *, prunable: Collection[Hashable]) -> list[Hashable]:
        self._deliveries: dict[tuple[object, str], int] | None = None
        return super().write(prunable=prunable)

    def save(self, entry: Entry, stored: Item | None) -> None:
        fields = self.defaults | entry.fields
        routing = {name: value for name, value in fields.items() if name not in OF_EVENT}
        if stored:
            pin = self.workspace.pins.get(pk=stored.row)
            if not fields["envelope"] or _parsed(fields["envelope"]) == pin.event.envelope:
                if any(value != getattr(pin, name) for name, value in routing.items()):
                    pins.update(pin=pin, **routing)
                return
            pins.unpin(pin=pin)
        target_id = self.names.id_of(fields["target"])
        delivery = self._delivery(target_id, fields["event_id"])
        if delivery and (
            not fields["envelope"] or _parsed(fields["envelope"]) == delivery.envelope
        ):
            pins.pin(delivery=delivery, **routing)
        else:
            pins.pin(delivery=self._copy(fields, target_id), **routing)

    def remove(self, row: int) -> None:
        pins.unpin(pin=self.workspace.pins.get(pk=row))

    def _delivery(self, target_id: object, event_id: str) -> Delivery | None:
        stored = Delivery.objects.of(self.workspace)
        if (
            self._deliveries is None
        ):  # No index finds an event by its id, so all are sought at once.
            found = stored.filter(event_id__in=[each.fields["event_id"] for each in self.entries])
            rows = found.values_list("target", "event_id", "pk")
            self._deliveries = {(target, name): pk for target, name, pk in rows}
        return stored.filter(pk=self._deliveries.get((target_id, event_id), 0)).first()

    def _copy(self, fields: Data, target_id: UUID | None) -> Delivery:
        if not fields["envelope"]:
            message = f"There is no event “{clip(fields['event_id'], 60)}”. Give its envelope."
            raise Refusal(message, field="event_id")
        if not fields["received_at"]:
            raise Refusal("Say when the event arrived, since rules can ask.", field="received_at")
        event = Delivery(
            workspace=self.workspace,
            target_id=target_id,
            created_at=fields["received_at"],
            event_id=fields["event_id"],
            event_type=fields["event_type"],
            natural_key=fields["natural_key"],
            envelope_json=json.dumps(_parsed(fields["envelope"]), ensure_ascii=False),
        )
        try:
            rules.decide([], event)
        except (KeyError, TypeError):
            raise Refusal("This is no event of navi's clock.", field="envelope") from None
        return event


def _parsed(envelope: str) -> Data:
    try:
        if isinstance(parsed := parse_json(envelope), dict):
            return parsed
    except ValueError as error:
        raise Refusal(f"This is not JSON: {error}.", field="envelope") from None
    raise Refusal("An envelope is a JSON object.", field="envelope")
