from argparse import ArgumentParser
from pathlib import Path
from typing import Any

from django.core.management import BaseCommand, CommandError
from pydantic import ValidationError

from agents import llm
from navi_project.evaluation import labelled, scoring
from navi_project.evaluation.labelled import LabelledEvent, LabelledUser
from navi_project.evaluation.scoring import Routed, Score
from navi_project.management.terminal import inert
from sessions_app.providers import catalogue
from synapse_app.routing import dispatcher
from synapse_app.routing.decision import SKIP

PASSES = {"without": [False], "with": [True], "both": [False, True]}


class Command(BaseCommand):
    help = "Score the dispatcher's model on labelled events, without and with teaching pins."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "files",
            nargs="*",
            type=Path,
            metavar="FILE",
            help="a user's labelled events; by default, the three that come with navi",
        )
        parser.add_argument("--pins", choices=PASSES, default="both")
        parser.add_argument("--limit", type=int, help="score only each user's first N events")
        parser.add_argument(
            "--half", choices=labelled.HALVES, help="score only every second event of each user"
        )

    def handle(
        self,
        *args: Any,
        files: list[Path],
        pins: str,
        half: str | None,
        limit: int | None,
        **options: Any,
    ) -> None:
        if (model := dispatcher.model()) is None:
            raise CommandError("There is no model to score. Set NAVI_MODEL.")
        if limit is not None and limit < 1:
            raise CommandError("--limit must be 1 or more.")
        self.lists_events = options["verbosity"] > 1
        users = [_read(path) for path in files or labelled.SHIPPED]
        if not (calls := sum(len(user.part(half, limit)) for user in users) * len(PASSES[pins])):
            raise CommandError("That half has no events.")
        self._print(f"Model: {model.name}. Calls: {calls}.")
        for with_pins in PASSES[pins]:
            self._print(f"\n{'With' if with_pins else 'Without'} teaching pins")
            scores = [self._score(model, user, user.part(half, limit), with_pins) for user in users]
            self._print_total(sum(scores, Score()))

    def _score(
        self, model: llm.Model, user: LabelledUser, events: list[LabelledEvent], with_pins: bool
    ) -> Score:
        routed: list[Routed] = []
        try:
            for each in scoring.route(model, user, events, with_pins=with_pins):
                routed.append(each)
                if self.lists_events:
                    verdict = "right" if each.is_right else f"WRONG, not {each.event.right}"
                    self._print(f"    {each.event.event_type}: {each.outcome} ({verdict})")
        except llm.ModelError as error:
            raise CommandError(inert(f"The model failed, so there is no score: {error}")) from error
        score = scoring.score(routed)
        self._print(f"  {user.name}: {score.right} of {score.events} right")
        return score

    def _print_total(self, score: Score) -> None:
        handled, unwanted = score.wanted - score.dropped, score.events - score.wanted
        for label, count, total in [
            ("Skip and profile right", score.right, score.events),
            ("Skip right", score.skip_right, score.events),
            ("Profile right", score.profile_right, handled),
            ("Conversation right", score.conversation_right, handled),
            ("Wanted events dropped", score.dropped, score.wanted),
            ("  and notified", score.dropped_notified, score.wanted),
            ("  and only listed", score.dropped_listed, score.wanted),
            ("  and skipped unnoticed", score.unnoticed, score.wanted),
            ("Unwanted events raised", score.raised, unwanted),
            ("  by a reaction", score.unwanted_reacted, unwanted),
            ("  by a notification", score.unwanted_notified, unwanted),
            ("Unwanted, only listed", score.unwanted_listed, unwanted),
            ("Unusable answers", score.unusable, score.events),
        ]:
            share = f" ({count / total:.0%})" if total else ""
            self._print(f"  {label:<24}{count:>4} of {total}{share}")
        self._print(f"  {'Tokens an event':<24}{score.tokens // score.events:>4}")

    def _print(self, text: str) -> None:
        self.stdout.write(inert(text))
        self.stdout.flush()


def _read(path: Path) -> LabelledUser:
    try:
        user = LabelledUser.model_validate_json(path.read_text(encoding="utf-8-sig"))
    except (OSError, UnicodeError) as error:
        raise CommandError(f"Cannot read {path} as UTF-8 text: {error}") from error
    except ValidationError as error:
        first = error.errors()[0]
        place = ".".join(map(str, first["loc"])) or "the file"
        raise CommandError(f"{path}, {place}: {first['msg']}.") from error
    allowed = [SKIP, *(profile.id for profile in catalogue.reachable(user.account))]
    if unknown := sorted({event.right for event in user.events} - {*allowed}):
        raise CommandError(f"{path}: “{unknown[0]}” is not one of {', '.join(allowed)}.")
    if not user.scored:
        raise CommandError(f"{path} has no event that is not pinned.")
    return user
