from argparse import ArgumentParser
from datetime import datetime
from typing import Any

from django.core.management import CommandError
from django.db.models import Q, QuerySet
from django.utils import timezone

from navi_project.management import choosing
from navi_project.management.terminal import inert
from navi_project.server.startup import NaviCommand
from sessions_app.models import Membership
from synapse_app import replay
from synapse_app.models import Delivery, Reason, Status


def moment(text: str) -> datetime:
    parsed = datetime.fromisoformat(text.strip().upper())
    return parsed if parsed.tzinfo else timezone.make_aware(parsed)


class Command(NaviCommand):
    help = "Give deliveries that have ended or are held a new attempt."

    def add_arguments(self, parser: ArgumentParser) -> None:
        choose = parser.add_argument_group("choose by at least one of").add_argument
        choose("ids", nargs="*", type=int, metavar="ID")
        choose("--model-failures", action="store_true", help="all that a model's failure ended")
        choose("--held", action="store_true", help="all that are held")
        choose("--status", type=str.lower, choices=Status.values)
        choose("--reason", type=str.lower, choices=Reason.values, metavar="CODE")
        narrow = parser.add_argument_group("narrow down by").add_argument
        narrow("--user", help="an account's name")
        choosing.add_option(parser, "only this workspace's")
        narrow("--event-type")
        narrow("--since", type=moment, help="such as 2026-03-01 or 2026-03-01T14:30")
        add = parser.add_argument
        add("--from-start", action="store_true", help="do not go on from a failed run")
        add("--confirm", action="store_true", help="start over even where tools already ran")
        add("--dry-run", action="store_true", help="list the chosen ones, and replay nothing")

    def handle(
        self, *args: Any, from_start: bool, confirm: bool, dry_run: bool, **choice: Any
    ) -> None:
        chosen = _chosen(**choice)
        if dry_run:
            for each in chosen.select_related("workspace").defer(*Delivery.BULKY).order_by("id"):
                self.stdout.write(inert(f"{each.pk}  {each.workspace}  {each.status}  {each}"))
            self.stdout.write(f"Chosen: {chosen.count()}. Nothing was replayed.")
            return
        tally = replay.replay_all(deliveries=chosen, from_start=from_start, confirm=confirm)
        self.stdout.write(f"Replayed: {tally.replayed}.")
        for pk, why in tally.refused:
            self.stdout.write(f"Left {pk} as it is. {why}")
        if tally.refused:
            raise CommandError(f"Not replayed: {len(tally.refused)}.")


def _chosen(*, ids: list[int], model_failures: bool, held: bool, **by: Any) -> QuerySet[Delivery]:
    if not (ids or model_failures or held or by["status"] or by["reason"]):
        raise CommandError("Give ids, --model-failures, --held, --status or --reason.")
    if unknown := [str(pk) for pk in ids if not Delivery.objects.filter(pk=pk).exists()]:
        raise CommandError(f"There is no delivery {', '.join(unknown)}. Nothing was replayed.")
    kinds = Q(pk__in=ids) if ids else Q()
    if model_failures:
        kinds |= replay.MODEL_FAILURES
    if held:
        kinds |= Q(status=Status.HELD)
    filters = {
        "status": by["status"],
        "reason": by["reason"],
        "workspace": choosing.narrowed_to(
            by["user"], by["workspace"], role=Membership.Role.RESPONDER
        ),
        "event_type__iexact": by["event_type"] and by["event_type"].strip(),
        "created_at__gte": by["since"],
    }
    given = {name: value for name, value in filters.items() if value is not None}
    return Delivery.objects.filter(kinds, **given)
