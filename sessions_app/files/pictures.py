"""Adds to a session's turns the pictures that they name.

A turn stores only which pictures it shows, so that none outlives its file.
"""

import json
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from agents import messages
from agents.prompt.window import PICTURE_TOKENS
from agents.readers.files import media_types, reading
from agents.readers.files.contents import Unreadable
from agents.tools import Shown, ToolError
from sessions_app.files import files, storage
from sessions_app.models import File, Session
from sessions_app.trust import record

MOST_IN_A_PROMPT = 8
SHARE_OF_WINDOW = 0.3


def among(attached: Sequence[File]) -> dict[str, Any]:
    """The metadata of a turn that came with these files."""
    kept = [each for each in attached if each.is_kept and media_types.is_picture(each.media_type)]
    shown = [Shown(each.pk) for each in kept[:MOST_IN_A_PROMPT]]
    return {"pictures": shown} if shown else {}


def add_to(
    turns: dict[int, messages.Message], *, session: Session, window: int, made: dict[Any, Any]
) -> dict[int, messages.Message]:
    """The newest that the window has room for. `made` keeps them from one step to the next."""
    room = min(int(window * SHARE_OF_WINDOW / PICTURE_TOKENS), MOST_IN_A_PROMPT)
    showing = session.messages.filter(
        pk__gt=max(session.summarised_until, min(turns) - 1), metadata__has_key="pictures"
    )
    turns = dict(turns)
    for pk, metadata in showing.order_by("-pk").values_list("pk", "metadata"):
        pictures, remarks = [], []
        wanted = [Shown(*stored) for stored in metadata["pictures"]]
        found = session.files.in_bulk([shown.file_id for shown in wanted])
        for shown in wanted:
            if (file := found.get(shown.file_id)) is None:
                continue
            label = _label(file, shown)
            if not room:
                remarks.append(f"[For lack of room, the picture {label} is not shown here.]")
                continue
            room -= 1
            if shown not in made:
                made[shown] = _jpeg(file, shown)
            if isinstance(made[shown], bytes):
                record.has_read(session, file.sources)
                pictures.append(messages.Picture(label, made[shown]))
            else:
                remarks.append(f"[The picture {label} cannot be shown. {made[shown]}]")
        content = "\n".join([turns[pk].content, *remarks])
        turns[pk] = replace(turns[pk], content=content, pictures=tuple(pictures))
    return turns


def _jpeg(file: File, shown: Shown) -> bytes | str:
    """Or else a sentence on why there is none."""
    try:
        with storage.in_memory(file) as content:
            return reading.picture(content, page=shown.page, member=shown.member)
    except ToolError as error:
        return str(error)
    except Unreadable as error:
        problem = f"It could not be read, because {error}."
        if not shown.member:
            files.note_problem(file, problem)
        return problem


def _label(file: File, shown: Shown) -> str:
    name = f"{file.name}/{shown.member}" if shown.member else file.name
    is_whole = shown.page == 1 and (shown.member or media_types.is_picture(file.media_type))
    return json.dumps(name, ensure_ascii=False) + ("" if is_whole else f" (page {shown.page})")
