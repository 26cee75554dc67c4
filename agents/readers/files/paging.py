"""The readers that `bounded` runs on a file: some of its pages, a search, or one page's picture."""

import json
import re
import unicodedata
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from agents.readers.files import kinds
from agents.readers.files.contents import Contents, Member, Page, Unreadable
from agents.readers.files.reading import MOST_PICTURES, Wanted
from agents.text import clip

MOST_UNPACKED = 50 * 2**20
MOST_MEMBERS = 1000
DEEPEST = 3

_CONTEXT = 200

Found = Iterator[dict[str, Any]]


def read(data: bytes, wanted_json: str) -> Found:
    """Yields after each page, so that one which never ends does not cost those before it."""
    wanted = Wanted(**json.loads(wanted_json))
    try:
        contents = _chosen(kinds.open_file(data, wanted.charset), wanted)
        yield {"remark": contents.remark, "has_members": bool(contents.members)}
        if contents.page is None:
            if contents.members:
                yield {"text": clip(_listing(contents), wanted.room // 4)}
            contents = _in_pages(contents, wanted.room)
        yield {"page_count": contents.page_count, "text": ""}
        if wanted.page <= contents.page_count:
            yield from (_search if wanted.search else _pages)(contents, wanted)
    except Unreadable as error:
        yield {"problem": str(error)}


def picture(data: bytes, wanted_json: str) -> Found:
    from agents.readers.files import pictures

    wanted = Wanted(**json.loads(wanted_json))
    try:
        with kinds.as_damage():
            contents = _chosen(kinds.open_file(data, ""), wanted)
            assert contents.render
            yield {"jpeg": pictures.as_jpeg(contents.render(wanted.page))}
    except Unreadable as error:
        yield {"problem": str(error)}


def _chosen(contents: Contents, wanted: Wanted) -> Contents:
    """The file, or its member. One in a nested ZIP is named like `old.zip/log.txt`."""
    if not (path := _folded(wanted.member)):
        return contents
    named = {_folded(member.name): member for member in reversed(contents.members)}
    by_last_part = [each for name, each in named.items() if name.rpartition("/")[2] == path]
    if member := named.get(path) or (by_last_part[0] if len(by_last_part) == 1 else None):
        return kinds.open_member(member, wanted.charset)
    for name, member in named.items():
        if path.startswith(f"{name}/"):
            inner = replace(wanted, member=path.removeprefix(f"{name}/"))
            return _chosen(kinds.open_member(member), inner)
    raise Unreadable("it has no such member. Read it without one to see their names")


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().replace("\\", "/").strip("/").casefold()


def _listing(contents: Contents) -> str:
    lines = [f"- {each.name} ({each.size:,} bytes)" for each in contents.members[:MOST_MEMBERS]]
    if more := len(contents.members) - len(lines):
        lines.append(f"- and {more:,} more")
    return "\n".join(["--- Members ---", *lines])


class _Unpacker:
    """Gives a file's text and then its members', with one limit for all that is nested in it."""

    def __init__(self) -> None:
        self._bytes_left, self._members_left = MOST_UNPACKED, MOST_MEMBERS

    def sections(self, contents: Contents, path: str = "", depth: int = 0) -> Iterator[str]:
        yield contents.text
        for number in range(1, contents.page_count + 1):
            assert contents.page
            page = contents.page(number)
            how_to_see = " Read this member by itself to see it." * page.is_picture
            yield f"[Page {number}.{how_to_see}]\n{page}"
        if contents.members:
            yield _listing(contents)
        for member in contents.members[: max(self._members_left, 0)]:
            self._members_left -= 1
            yield f"--- Member {path}{member.name} ---"
            try:
                inner = self._open(member, depth)
                yield inner.remark and f"[{inner.remark}]"
                yield from self.sections(inner, f"{path}{member.name}/", depth + 1)
            except Unreadable as error:
                yield f"[It is not shown, because {error}.]"

    def _open(self, member: Member, depth: int) -> Contents:
        if depth >= DEEPEST:
            raise Unreadable(f"it is nested more than {DEEPEST} deep")
        if member.size <= kinds.MAX_BYTES:
            if member.size > self._bytes_left:
                raise Unreadable(
                    f"navi unpacks {MOST_UNPACKED // 2**20} MB at a time. Read it by itself"
                )
            self._bytes_left -= member.size
        return kinds.open_member(member)


def _in_pages(contents: Contents, room: int) -> Contents:
    whole = b"\n\n".join(
        section.encode(errors="replace") for section in _Unpacker().sections(contents) if section
    )
    starts = [0]
    while (end := starts[-1] + room) < len(whole):
        starts.append(_break_before(whole, end, earliest=end - room // 2))
    ends = [*starts[1:], len(whole)]
    return Contents(
        page_count=len(starts), page=lambda n: Page(whole[starts[n - 1] : ends[n - 1]].decode())
    )


def _break_before(whole: bytes, end: int, *, earliest: int) -> int:
    """After a line, or else a word, or else a character."""
    for gap in (b"\n", b" "):
        if (found := whole.rfind(gap, earliest, end)) != -1:
            return found + 1
    while whole[end] & 0xC0 == 0x80:
        end -= 1
    return end


def _pages(contents: Contents, wanted: Wanted) -> Found:
    assert contents.page
    text = ""
    pictures: list[int] = []
    for number in range(wanted.page, min(wanted.last_page, contents.page_count) + 1):
        page = contents.page(number)
        is_shown = page.is_picture or (wanted.as_picture and contents.render is not None)
        heading = f"--- Page {number} ---\n" if contents.render and contents.page_count > 1 else ""
        longer = f"{text}\n{heading}{page}" if text else f"{heading}{page}"
        is_full = len(longer.encode(errors="replace")) > wanted.room
        if number > wanted.page and (is_full or (is_shown and len(pictures) == MOST_PICTURES)):
            return
        text = longer
        pictures += [number] * is_shown
        yield {"text": text, "last_page": number, "pictures": pictures}


def _search(contents: Contents, wanted: Wanted) -> Found:
    """A line break or a hard space between two words counts as a space."""
    assert contents.page
    words = unicodedata.normalize("NFKC", wanted.search[:_CONTEXT]).split()
    pattern = re.compile(r"\s+".join(map(re.escape, words)), re.IGNORECASE)
    text, unsearched = "", 0
    for number in range(wanted.page, min(wanted.last_page, contents.page_count) + 1):
        page = contents.page(number)
        unsearched += page.is_picture
        lines = _matching_lines(pattern, unicodedata.normalize("NFKC", page.text))
        found = "".join(f"Page {number}: {line}\n" for line in lines)
        if text and found and len((text + found).encode(errors="replace")) > wanted.room:
            return
        text += found
        yield {"last_page": number, "unsearched": unsearched} | ({"text": text} if found else {})


def _matching_lines(pattern: re.Pattern[str], text: str) -> Iterator[str]:
    position = 0
    while match := pattern.search(text, position):
        start = max(match.start() - _CONTEXT, 0)
        start = max(start, text.rfind("\n", start, match.start()) + 1)
        position = match.end() + len(text[match.end() : match.end() + _CONTEXT].split("\n")[0])
        yield " ".join(text[start:position].split())
