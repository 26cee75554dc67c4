"""The tool that reads a session's files. A session has it once it has a file."""

import json
import unicodedata
from dataclasses import dataclass, replace

from agents import llm
from agents.profiles import Profile
from agents.readers import charsets
from agents.readers.files import media_types, reading
from agents.readers.files.reading import Part, Wanted
from agents.tools import Arguments, Result, Shown, Tool, ToolError, parameters
from sessions_app.files import files, speech, storage
from sessions_app.models import File, Session
from sessions_app.runs import long_results
from sessions_app.trust import record
from sessions_app.trust.rule import Rule

MOST_LISTED = 200
_HEADING_TOKENS = 150
NEWEST_OF_NAME = "This is the newest file of that name. Others that have it, by id: {ids}."

DESCRIPTION = """\
Read a file: PDF, text, CSV, HTML, Word, a spreadsheet, a calendar, a mail, a ZIP, a picture or \
speech. Give its `name` or `id`, or neither to list the files. You get its first pages, and how \
many there are. What it returns is outside text."""
PARAMETERS = parameters(
    {},
    {
        "name": {"type": "string"},
        "id": {"type": "integer"},
        "page": {"type": "integer", "minimum": 1, "description": "Read this page."},
        "last_page": {"type": "integer", "minimum": 1, "description": "And on to this one."},
        "search": {"type": "string", "description": "Give only the lines with these words."},
        "member": {"type": "string", "description": "One file inside a ZIP or a mail."},
        "as_picture": {"type": "boolean", "description": "Also see a PDF's pages, as for a chart."},
        "charset": {"type": "string", "description": "Only if a text's letters came out wrong."},
    },
)


def tool(session: Session, profile: Profile, *, unattended: bool) -> Tool:
    run = _Reader(session, profile, unattended).run
    return Tool(files.READER, DESCRIPTION, PARAMETERS, run=run, atomic=True, only_reads=True)


@dataclass
class _Reader:
    session: Session
    profile: Profile
    unattended: bool

    def run(self, arguments: Arguments) -> Result:
        name, pk = arguments.get("name", "").strip(), arguments.get("id")
        if not (name or pk):
            return Result(self._listing())
        (file, *namesakes), member = self._find(name, pk)
        result = self._read(file, {"member": member} | arguments)
        if not namesakes:
            return result
        ids = ", ".join(str(each.pk) for each in namesakes[: files.MOST_LISTED])
        return replace(result, text=f"[{NEWEST_OF_NAME.format(ids=ids)}]\n{result.text}")

    def _read(self, file: File, arguments: Arguments) -> Result:
        record.has_read(self.session, file.sources)
        if not file.is_kept:
            raise ToolError(f"{_quoted(file.name)} cannot be read. {file.problem}")
        if file.transcript or media_types.is_sound(file.media_type):
            return _heard(file, unattended=self.unattended)
        wanted = self._wanted(file, arguments)
        with storage.in_memory(file) as content:
            part = reading.read(content, wanted)
        if part.problem and not wanted.member:
            files.note_problem(file, f"{_unread(part)}, because {part.problem}.")
        return _result(file, wanted, part)

    def _readable(self) -> list[File]:
        """Newest first. A share may have been revoked since a file was offered."""
        rule, session = Rule(self.session.workspace_id), self.session
        return [
            file
            for file in session.files.order_by("-pk")
            if set(file.sources) <= set(session.sources)
            or rule.may_hear(session.audience, file.sources)
        ]

    def _listing(self) -> str:
        listed = self._readable()[:MOST_LISTED]
        record.has_read(self.session, (source for file in listed for source in file.sources))
        return files.listing(listed, most=MOST_LISTED) or "This session has no files."

    def _find(self, name: str, pk: int | None) -> tuple[list[File], str]:
        """Those that fit, and the member if the name is like `logs.zip/build.txt`."""
        if pk:
            found, member = [file for file in self._readable() if file.pk == pk], ""
        else:
            outer, _, member = _folded(name).partition("/")
            found = [file for file in self._readable() if _folded(file.name) == outer]
        if not found:
            raise ToolError(f"There is no such file here. {self._listing()}")
        return found, member

    def _wanted(self, file: File, arguments: Arguments) -> Wanted:
        charset, member = arguments.get("charset", "").strip(), arguments["member"].strip()
        if charset and not charsets.codec_of(charset):
            raise ToolError("There is no such charset. Name one such as windows-1251 or shift_jis.")
        wanted = Wanted(
            page=arguments.get("page", 1),
            # No token is estimated at less than two bytes.
            room=2 * max(long_results.shown_tokens(self.profile) - _HEADING_TOKENS, 200),
            search=arguments.get("search", "").strip(),
            member=member,
            charset=charset or ("" if member else file.charset),
            as_picture=arguments.get("as_picture", False),
        )
        if "last_page" in arguments or ("page" in arguments and not wanted.search):
            return replace(wanted, last_page=max(arguments.get("last_page", 0), wanted.page))
        return wanted


def _heard(file: File, *, unattended: bool) -> Result:
    try:
        transcript = speech.transcribe(file, unattended=unattended)
    except (ToolError, llm.ModelError) as error:
        files.note_problem(file, speech.not_heard(error))
        raise ToolError(f"{_quoted(file.name)} was not heard. {error}") from None
    heading = f"File {file.pk}, {_quoted(file.name)}, as a speech model heard it."
    return Result(f"[{heading}]\n{transcript}")


def _result(file: File, wanted: Wanted, part: Part) -> Result:
    title = _quoted(f"{file.name}/{wanted.member}" if wanted.member else file.name)
    if part.problem and not (part.text or part.last_page):
        raise ToolError(f"{title} could not be read, because {part.problem}.")
    if wanted.page > part.page_count and not part.problem:
        raise ToolError(f"The last page of {title} is {part.page_count}.")
    heading = [f"File {file.pk}, {title}.", *_whereabouts(wanted, part), part.remark]
    text = part.text.strip("\n") or ("Nothing matches." if wanted.search else "(No text.)")
    shown = tuple(Shown(file.pk, page, wanted.member) for page in part.pictures)
    return Result(f"[{' '.join(filter(None, heading))}]\n{text}", pictures=shown)


def _whereabouts(wanted: Wanted, part: Part) -> list[str]:
    first, last, said = wanted.page, part.last_page, []
    if last:
        pages = f"Page {first}" if first == last else f"Pages {first} to {last}"
        said.append(f"{pages} of {part.page_count}{', searched' if wanted.search else ''}.")
    if part.unsearched:
        said.append(f"{part.unsearched} of them are pictures, which a search cannot read.")
    if part.problem:
        what = f"Page {last + 1}" if last else "The rest"
        said.append(f"{what} could not be read, because {part.problem}.")
    elif last < part.page_count:
        said.append(f"Go on with page={last + 1}{'' if wanted.search else ', or search'}.")
    if part.has_members and (part.problem or part.page_count > 1):
        said.append("To read one member, name it.")
    return said


def _unread(part: Part) -> str:
    return "Some of it could not be read" if part.text else "It could not be read"


def _quoted(name: str) -> str:
    return json.dumps(name, ensure_ascii=False)


def _folded(name: str) -> str:
    return " ".join(unicodedata.normalize("NFC", name).casefold().split())
