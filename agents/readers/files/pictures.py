"""Pictures, by Pillow."""

from io import BytesIO

from PIL import Image, ImageOps

from agents.readers.files.contents import Contents, Page, Unreadable

# Providers scale a larger picture down, or refuse it.
LONGEST_SIDE = 1568
FORMATS = ("JPEG", "PNG", "GIF", "WEBP", "TIFF", "BMP", "AVIF")


def read(data: bytes, charset: str) -> Contents:
    try:
        image = Image.open(BytesIO(data), formats=FORMATS)
    except Image.DecompressionBombError:
        raise Unreadable("it has too many pixels") from None
    page = Page("", is_picture=True, remark=f"A picture of {image.width} by {image.height} pixels.")

    def render(number: int) -> Image.Image:
        image.seek(number - 1)
        image.draft(None, (LONGEST_SIDE, LONGEST_SIDE))
        return ImageOps.exif_transpose(image)

    # A fax has a frame for each page. The frames of other pictures are an animation.
    count = getattr(image, "n_frames", 1) if image.format == "TIFF" else 1
    return Contents(page_count=count, page=lambda number: page, render=render)


def as_jpeg(image: Image.Image) -> bytes:
    """Without what the camera noted in it, such as where it was taken."""
    if image.mode.startswith("I;16"):
        image = image.point(lambda value: value / 256)
    image = image.convert("RGBA" if image.has_transparency_data else "RGB")
    image.thumbnail((LONGEST_SIDE, LONGEST_SIDE))
    paper, packed = Image.new("RGB", image.size, "white"), BytesIO()
    paper.paste(image, mask=image if image.mode == "RGBA" else None)
    paper.save(packed, "JPEG", quality=85)
    return packed.getvalue()
