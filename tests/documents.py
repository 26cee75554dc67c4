"""Files for tests. Those in `agents/readers/samples/` were made by other programs."""

import zlib
from email.message import EmailMessage
from io import BytesIO
from pathlib import Path
from zipfile import ZIP_DEFLATED, ZipFile

from PIL import Image

SAMPLES = Path(__file__).parent / "agents" / "readers" / "samples"


def sample(name):
    return (SAMPLES / name).read_bytes()


def pdf(*pages):
    """One line of ASCII on each page."""
    return _pdf([f"BT /F 12 Tf 50 700 Td ({line}) Tj ET".encode() for line in pages])


def endless_pdf():
    """Its second page draws a form ten times, which draws the next ten times, twenty deep."""
    forms = [b"/X%d Do " % (depth + 1) * 10 for depth in range(19)] + [b""]
    return _pdf([b"BT /F 12 Tf 50 700 Td (The first page) Tj ET", b"/X0 Do"], forms)


def _pdf(pages, forms=()):
    def stream(content, entries=b""):
        packed = zlib.compress(content)
        head = b"<</Filter/FlateDecode/Length %d%b>>" % (len(packed), entries)
        return b"%bstream\n%b\nendstream" % (head, packed)

    first_page = 4 + len(forms)
    kids = b" ".join(b"%d 0 R" % (first_page + 2 * n) for n in range(len(pages)))
    named = b"".join(b"/X%d %d 0 R" % (n, 4 + n) for n in range(len(forms)))
    objects = [
        b"<</Type/Catalog/Pages 2 0 R>>",
        b"<</Type/Pages/Kids[%b]/Count %d/MediaBox[0 0 595 842]>>" % (kids, len(pages)),
        b"<</Font<</F<</Type/Font/Subtype/Type1/BaseFont/Helvetica>>>>/XObject<<%b>>>>" % named,
        *(stream(form, b"/Subtype/Form/BBox[0 0 9 9]/Resources 3 0 R") for form in forms),
    ]
    for page in pages:
        entries = b"/Type/Page/Parent 2 0 R/Resources 3 0 R/Contents %d 0 R" % (len(objects) + 2)
        objects += [b"<<%b>>" % entries, stream(page)]
    body, table = bytearray(b"%PDF-1.4\n"), [b"0000000000 65535 f \n"]
    for number, content in enumerate(objects, 1):
        table.append(b"%010d 00000 n \n" % len(body))
        body += b"%d 0 obj\n%b\nendobj\n" % (number, content)
    trailer = b"trailer<</Root 1 0 R/Size %d>>\nstartxref\n%d\n%%%%EOF\n" % (len(table), len(body))
    return b"%bxref\n0 %d\n%b%b" % (body, len(table), b"".join(table), trailer)


def zipped(members):
    packed = BytesIO()
    with ZipFile(packed, "w", ZIP_DEFLATED) as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return packed.getvalue()


def picture(colour="red", size=(60, 40), kind="PNG", **options):
    packed = BytesIO()
    Image.new("RGB", size, colour).save(packed, kind, **options)
    return packed.getvalue()


def mail_with(files, subject="Files"):
    """Each is declared as mere bytes, so only its content can tell its type."""
    message = EmailMessage()
    message["From"], message["To"], message["Subject"] = (
        "bob@example.com",
        "me@example.com",
        subject,
    )
    message.set_content("See the files.")
    for name, content in files.items():
        message.add_attachment(content, "application", "octet-stream", filename=name)
    return message.as_bytes()


def slow_html():
    """The parser goes through all open tags for each of a million end tags that it must ignore."""
    return "<q><table>" + "<b>" * 490 + "</q>" * 1_000_000
