import json
from dataclasses import asdict
from io import BytesIO
from zipfile import ZipFile

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from PIL import Image

from agents.readers import bounded
from agents.readers.files import kinds, media_types, paging, reading
from agents.readers.files.attached import plain_name
from agents.readers.files.reading import Part, Wanted
from tests import documents
from tests.documents import sample, zipped

pytestmark = pytest.mark.once

CALENDAR = b"BEGIN:VCALENDAR\nBEGIN:VEVENT\nDTSTART:20310131T090000Z\nEND:VEVENT\nEND:VCALENDAR\n"
SHEET = (
    'Dachziegel,1079.41,2031-01-31,0042,\n"Steuer, 19%",205.09,2031-02-01,,größer\nTotal,1284.5,'
)


def found(reader, data, **wanted):
    """What the child process finds, without the cost of starting one."""
    steps = reader(data, json.dumps(asdict(Wanted(**wanted))))
    return {name: value for step in steps for name, value in step.items()}


def read(data, **wanted):
    return Part(**found(paging.read, data, **wanted))


def seen(data, **wanted):
    return Image.open(BytesIO(found(paging.picture, data, **wanted)["jpeg"]))


@pytest.mark.parametrize(
    ("name", "media_type", "expected"),
    [
        ("invoice.pdf", media_types.PDF, ["Счёт", "Total 1.284,50 €", "--- Page 2 ---"]),
        ("chromium.pdf", media_types.PDF, ["Счёт", "Total 1.284,50 €", "office finds the final"]),
        ("invoice.docx", media_types.DOCX, ["Total | 1.284,50 €", "Grünwald", "IBAN DE02"]),
        ("costs.xlsx", media_types.XLSX, [SHEET]),
        ("costs.xls", media_types.XLS, [SHEET]),
        ("costs.ods", media_types.ODS, [SHEET]),
        ("bundle.zip", media_types.ZIP, ["Member Größe.csv", "größer", "locked with a password"]),
    ],
)
def test_the_files_of_libreoffice_chromium_and_info_zip_are_read(name, media_type, expected):
    part = read(sample(name))
    assert media_types.of(sample(name), "wrong.txt") == media_type
    assert [words for words in expected if words not in part.text] == []
    assert (part.problem, part.remark, part.pictures) == ("", "", [])


@pytest.mark.parametrize(
    ("data", "media_type", "expected"),
    [
        (b"BMW;320\r\nMZ;250\r\n", "text/plain", "BMW;320\nMZ;250\n"),
        ("größer".encode("utf-16"), "text/plain", "größer"),
        (b"\x1b[31mFAILED\x1b[0m \xff " + "größer".encode(), "text/plain", "FAILED � größer"),
        (b"<!DOCTYPE html><script>x()</script><p>Hi &amp; bye", "text/html", "Hi & bye"),
        (CALENDAR, "text/calendar", "When: Fri 2031-01-31 09:00 UTC"),
        (documents.mail_with({"a.pdf": documents.pdf("Inside")}), media_types.MAIL, "Inside"),
        (
            zipped({"old.zip": zipped({"a.txt": "Deep"})}),
            media_types.ZIP,
            "old.zip/a.txt ---\n\nDeep",
        ),
    ],
    ids=["cars", "utf-16", "log", "html", "calendar", "mail", "nested"],
)
def test_a_files_content_tells_its_type(data, media_type, expected):
    assert (media_types.of(data), expected in read(data).text) == (media_type, True)


def test_cells_that_only_look_empty_are_told():
    archive, sheet = ZipFile(BytesIO(sample("costs.xlsx"))), "xl/worksheets/sheet1.xml"
    members = {name: archive.read(name) for name in archive.namelist()}
    row = b'<row r="9"><c><f>1+1</f><v/></c></row>'
    members[sheet] = members[sheet].replace(b"</sheetData>", row + b"</sheetData>")
    assert "never been calculated" in read(zipped(members)).remark


@pytest.mark.parametrize("name", ["errors.xlsx", "errors.xls", "errors.ods"])
def test_a_cell_with_an_error_shows_it(name):
    assert "A,#DIV/0!\nB,#N/A\nC,4\nD,#NAME?" in read(sample(name)).text


def test_a_guess_at_a_charset_is_told_and_can_be_corrected():
    assert read("größer €".encode("cp1252")).text == "größer €"
    russian = "счёт".encode("cp1251")
    assert "read as windows-1252" in read(russian).remark
    corrected = read(russian, charset="windows-1251")
    assert (corrected.text, corrected.remark) == ("счёт", "")


@pytest.mark.parametrize(
    ("data", "cause"),
    [
        (sample("locked.pdf"), "locked with a password"),
        (sample("invoice.pdf")[:9000], "damaged"),
        (sample("invoice.docx")[:3000], "damaged"),
        (documents.picture()[:20], "damaged"),
        (bytes(range(256)), "no reader for its type"),
    ],
    ids=["locked", "cut pdf", "cut docx", "cut png", "unknown"],
)
def test_what_cannot_be_read_names_the_cause(data, cause):
    assert cause in read(data).problem


@settings(max_examples=40)
@given(st.text("ab é請😀\n", min_size=1, max_size=300))
def test_pages_hold_all_of_a_text_and_none_is_too_long(text):
    count = read(text.encode(), room=20).page_count
    pages = [read(text.encode(), room=20, page=n, last_page=n).text for n in range(1, count + 1)]
    assert "".join(pages) == text
    assert max(len(page.encode()) for page in pages) <= 20


def test_a_search_names_the_page_and_reads_across_a_line_break():
    assert read(sample("invoice.pdf"), search="FOURTEEN").text.startswith("Page 2: Payment is due")
    assert "final sum below" in read(sample("invoice.pdf"), search="sum below").text
    many = read(b"an error\n" * 1000, search="error", room=500)
    assert 0 < many.last_page < many.page_count


def test_a_member_is_read_by_its_path_or_its_name():
    archive = zipped({"a/Log.txt": "Outer", "old.zip": zipped({"b/log.txt": "Inner"})})
    assert read(archive, member="log.txt").text == "Outer"
    assert read(archive, member="old.zip/b/log.txt").text == "Inner"
    assert "no such member" in read(archive, member="other.txt").problem


def test_a_zip_bomb_is_unpacked_only_up_to_the_limits(monkeypatch):
    monkeypatch.setattr(kinds, "MAX_BYTES", 1000)
    monkeypatch.setattr(paging, "MOST_UNPACKED", 2000)
    inner = zipped({f"{n}.txt": "@" * 900 for n in range(3)})
    text = read(zipped({"huge.txt": "@" * 1001, "a.zip": inner, "b.zip": inner})).text
    assert text.count("@") == 900
    assert "unpacked, it is over the limit" in text
    assert "at a time" in text


def test_a_pdf_that_never_ends_gives_the_pages_before_that(monkeypatch):
    monkeypatch.setattr(bounded, "MAX_MEGABYTES", 150)
    part = reading.read(documents.endless_pdf(), Wanted())
    assert (part.last_page, "The first page" in part.text) == (1, True)
    assert "over" in part.problem


def test_a_scan_is_given_as_a_picture():
    scan = documents.picture("blue", (600, 800), "PDF")
    assert read(scan).pictures == [1]
    assert read(scan, search="total").unsearched == 1
    assert read(sample("invoice.pdf"), as_picture=True).pictures == [1, 2]
    assert seen(zipped({"scan.pdf": scan}), member="scan.pdf").getpixel((9, 9))[2] > 240


def test_a_photo_is_turned_upright_made_small_and_loses_its_notes():
    notes = Image.Exif()
    notes[0x0112], notes[0x010E] = 6, "Taken at home"
    photo = seen(documents.picture(size=(2000, 1000), kind="JPEG", exif=notes))
    assert (photo.size, dict(photo.getexif())) == ((784, 1568), {})


def test_a_name_is_one_plain_line():
    assert plain_name("..\\..\\evil/a\r\n\u202efdp.exe") == "a fdp.exe"
    assert plain_name("..") == "unnamed"
    assert plain_name("x" * 999 + ".pdf").endswith("xx.pdf")
