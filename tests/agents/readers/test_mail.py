import base64
import random
import re
import sys
from email.message import EmailMessage
from itertools import count

import pytest

from agents.readers import bounded, mail, mail_parts
from tests import documents

pytestmark = pytest.mark.once

SCRIPTS = [
    ("utf-8", "utf-8", "é😀"),
    ("gb2312", "gb18030", "朱镕基𠀀"),
    ("windows-874", "cp874", "สวัสดี"),
    ("iso-8859-8-i", "iso8859-8", "שלום"),
    ("ISO-8859-1", "cp1252", "€œ"),
    ("ks_c_5601-1987", "cp949", "똠방"),
    ("shift_jis", "cp932", "①請求"),
    ("iso-2022-jp", "iso2022_jp_ext", "請求ｶﾅ"),
    ("unicode-1-1-utf-7", "utf-7", "Grüße"),
]
INVITATION = """\
BEGIN:VCALENDAR
METHOD:REQUEST
BEGIN:VEVENT
SUMMARY:{}
DTSTART;TZID=Europe/Berlin:20300131T090000
DURATION:PT1H
LOCATION:Room 4\\, second floor
ORGANIZER;CN=Bob:mailto:bob@example.com
END:VEVENT
END:VCALENDAR
"""


def fields(raw):
    """What the child process finds, without the cost of starting one."""
    raw = raw.encode() if isinstance(raw, str) else raw
    return {name: value for found in mail_parts.read(raw) for name, value in found.items()}


def multipart(subtype, *parts, boundary="b"):
    body = "".join(f"--{boundary}\n{part}\n" for part in parts)
    return f"Content-Type: multipart/{subtype}; boundary={boundary}\n\n{body}--{boundary}--\n"


class Tree:
    """A random mail, with the words and the files that a mail program shows of it."""

    def __init__(self, seed):
        self.dice, self.numbers = random.Random(seed), count()
        self.words, self.files = [], []
        message = self.part(4)
        self.raw = message.as_bytes(policy=message.policy.clone(linesep=["\n", "\r\n"][seed % 2]))

    def word(self, letters=""):
        self.words.append(f"w{next(self.numbers)}{letters}x")
        return self.words[-1]

    def part(self, levels):
        leaves = [self.plain, self.html, self.file, self.invitation]
        branches = [self.mixed, self.mixed, self.alternative, self.forwarded]
        part = EmailMessage()
        self.dice.choice(leaves + branches * levels)(part, levels - 1)
        return part

    def text(self, part, subtype, template):
        label, codec, letters = self.dice.choice(SCRIPTS)
        text = re.sub("W", lambda _: self.word(letters), template)
        if self.dice.random() < 0.02:
            text += " filler" * 8000
        encoding = self.dice.choice(["base64", "quoted-printable", "8bit"])
        part.set_content(text.encode(codec), "text", subtype, encoding, params={"charset": label})

    def plain(self, part, levels):
        self.text(part, "plain", "W W\n-- \nW")

    def html(self, part, levels):
        shapes = ["<p>W", "<div>W</div>", "<ul><li>W<li>W", "<table><tr><td>W<td>W", "</table>"]
        shapes += ["<a href=/x>W ", "<pre>W </pre>", "<blockquote>W ", "<br>W ", "<img alt=W>"]
        self.text(part, "html", "W " + "".join(self.dice.choices(shapes, k=6)))

    def file(self, part, levels):
        self.files.append(f"{next(self.numbers)} {'счёт ' * self.dice.choice([1, 20])}.bin")
        kind = self.dice.choice([("application", "pdf"), ("text", "csv")])
        part.set_content(b"unseen", *kind, filename=self.files[-1])

    def invitation(self, part, levels):
        part.set_content(INVITATION.format(self.word("é")), "calendar")

    def mixed(self, part, levels):
        part["Content-Type"] = "multipart/" + self.dice.choice(["mixed", "related", "signed"])
        for _ in range(self.dice.randint(1, 3)):
            part.attach(self.part(levels))

    def alternative(self, part, levels):
        part.set_content("View this in a browser.")
        part.make_alternative()
        part.attach(rich := EmailMessage())
        self.html(rich, levels)
        if self.dice.random() < 0.5:
            rich.make_mixed()
            rich.attach(self.part(levels))
        if self.dice.random() < 0.3:
            part.attach(invitation := EmailMessage())
            self.invitation(invitation, levels)

    def forwarded(self, part, levels):
        enclosed = self.part(levels)
        enclosed["Subject"] = self.word("ж")
        part.set_content(enclosed, disposition=self.dice.choice(["inline", "attachment"]))


def test_every_visible_word_is_in_the_text_or_the_text_says_what_is_missing():
    whole = 0
    for seed in range(60):
        tree = Tree(seed)
        found = fields(tree.raw)
        assert found["attachments"] == tree.files, seed
        assert "unseen" not in found["text"]
        if len(found["text"]) == mail_parts.LONGEST_TEXT:
            assert "characters are left out" in found["missing"][0]
        else:
            assert [word for word in tree.words if word not in found["text"]] == [], seed
            whole += not found["missing"]
    assert whole > 40


def test_a_damaged_mail_is_still_read():
    dice = random.Random(1)
    for seed in range(30):
        raw = bytearray(Tree(seed).raw[:5000])
        for _ in range(40):
            raw[dice.randrange(len(raw))] = dice.choice(b"\0\xff\n\r;=\"'*%?:")
        assert isinstance(fields(bytes(raw))["text"], str), seed


@pytest.mark.parametrize(("label", "codec", "word"), SCRIPTS)
def test_headers_are_read_in_any_charset(label, codec, word):
    data = word.encode(codec)
    # Split within a character, as some senders do.
    halves = [f"=?{label}?B?{base64.b64encode(half).decode()}?=" for half in (data[:1], data[1:])]
    name = "".join(f"%{byte:02X}" for byte in data)
    found = fields(
        f"Subject: Re: {halves[0]}\r\n {halves[1]} ü\r\n"
        f"Content-Disposition: attachment; filename*={label}''{name}\r\n\r\n"
    )
    assert (found["subject"], found["attachments"]) == (f"Re: {word} ü", [word])


@pytest.mark.parametrize(
    ("raw", "text"),
    [
        (b"\ncaf\xe9 \xc3\xa9", "caf\ufffd é"),
        ("Content-Type: text/plain; format=flowed; delsp=yes\n\nlo \nng\n-- \nB", "long\n-- \nB"),
        ("Content-Transfer-Encoding: BASE64 \n\nb25lIA==\ndHdv\nIQ", "one two!"),
        ("Content-Type: multipart/mixed; boundary=lost\n\nstill here", "still here"),
        ("Content-Type: text/plain; name*=a; name*0=b\n\nstill here", "still here"),
        (multipart("alternative", "\nreal", "Content-Type: text/html\n\n<img src=x>"), "real"),
        (multipart("mixed", "Content-Type: text/html\n\n<p>real", "\nfooter"), "real\n\nfooter"),
        (
            "Content-Type: message/rfc822\nContent-Transfer-Encoding: base64\n\n"
            + base64.b64encode(b"Subject: Hi\n\nreal").decode(),
            "--- Enclosed mail ---\nSubject: Hi\n\nreal",
        ),
        (
            "Content-Type: text/calendar\n\n" + INVITATION.format("Audit"),
            "--- Invitation ---\nWhat: Audit\n"
            "When: Thu 2030-01-31 09:00 Europe/Berlin to Thu 2030-01-31 10:00 Europe/Berlin\n"
            "Where: Room 4, second floor\nOrganiser: Bob <bob@example.com>",
        ),
        ("Content-Type: text/calendar\n\nLunch at noon", "Lunch at noon"),
    ],
)
def test_the_text_is_what_a_person_would_see(raw, text):
    assert fields(raw)["text"] == text


@pytest.mark.parametrize(
    ("header", "name", "address"),
    [
        ("Example, Shop <Shop@Example.org>", "Example, Shop", "shop@example.org"),
        ('"Shop, \\"A\\" <a@b.c>" <shop@example.org>', 'Shop, "A" <a@b.c>', "shop@example.org"),
        ("boss@example.com <shop@example.org>", "boss@example.com", "shop@example.org"),
        (
            "=?utf-8?q?=3Ca=40b=3E=2C_Zo=C3=AB?= <shop@example.org>",
            "<a@b>, Zoë",
            "shop@example.org",
        ),
        ("shop@example.org (The Shop)", "The Shop", "shop@example.org"),
        ('Shop: 24" [EU] <shop@example.org>', 'Shop: 24" [EU]', "shop@example.org"),
        ("Зоя <зоя@пример.рф>", "Зоя", "зоя@пример.рф"),
        ("Cron Daemon", "Cron Daemon", ""),
    ],
)
def test_the_sender_is_read_as_it_was_meant(header, name, address):
    found = fields(f"From: {header}\nReply-To: {header}\n\n")
    assert (found["from_name"], found["from"], found["reply_to"]) == (name, address, address)


def test_recipients_are_listed_or_counted():
    many = ", ".join(f"p{number}@example.org" for number in range(60))
    found = fields(f"To: Team: a@b.c, Doe, Jo <d@e.f>; nobody:;\nCc: {many}\n\n")
    assert (found["to"], found["cc"][-1]) == (["a@b.c", "d@e.f"], "… and 10 more")


@pytest.mark.parametrize(
    ("head", "flags"),
    [
        ("Auto-Submitted: No (by hand)", set()),
        ("From: postmaster@example.org", set()),
        ("Auto-Submitted: auto-generated\nList-Unsubscribe: <x>", {"is_automatic", "is_list"}),
        ("Auto-Submitted: Auto-Replied (vacation)", {"is_automatic", "is_auto_reply"}),
        ("From: MAILER-DAEMON@example.org", {"is_automatic", "is_bounce"}),
        ("X-Failed-Recipients: a@b.c\nAuto-Submitted: auto-replied", {"is_automatic", "is_bounce"}),
        (
            "Content-Type: multipart/report; report-type=delivery-status",
            {"is_automatic", "is_bounce"},
        ),
    ],
)
def test_mail_from_programs_is_told_apart(head, flags):
    found = fields(f"{head}\n\n")
    assert {name for name in found if name.startswith("is_") and found[name]} == flags


@pytest.mark.parametrize(
    ("part", "statement"),
    [
        ("Content-Type: message/rfc822\n\n" * 2000, "nested over 30 deep"),
        (
            "".join(f"Content-Type: multipart/mixed; boundary={n}\n\n--{n}\n" for n in range(2000)),
            "nested over 30 deep",
        ),
        ("Content-Type: text/plain; charset=klingon\n\nx", "klingon is unknown"),
        ("Content-Type: application/pkcs7-mime\n\nx", "encrypted"),
    ],
    ids=["forwards", "multiparts", "charset", "encrypted"],
)
def test_what_cannot_be_read_is_named(part, statement):
    found = mail.read(multipart("mixed", "\nreal", part).encode())
    assert found["text"].startswith("real")
    assert statement in found["text"]
    assert found["shortened"]


def test_past_the_time_limit_what_was_read_is_kept(monkeypatch):
    monkeypatch.setattr(bounded, "MAX_SECONDS", 3)
    html = "Content-Type: text/html\n\n" + documents.slow_html()
    assert mail.read(multipart("alternative", "\nplain words", html).encode())["text"] == (
        "plain words\n\n[Some of this mail could not be read, because reading it takes over 3 s.]"
    )


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux limits a process's memory")
def test_past_the_memory_limit_the_headers_are_kept(monkeypatch):
    monkeypatch.setattr(bounded, "MAX_MEGABYTES", 100)
    found = mail.read(b"Subject: Heavy\n\n" + b"ab\n" * 2_000_000)
    assert (found["subject"], found["shortened"]) == ("Heavy", True)
    assert "takes over 100 MB" in found["text"]
