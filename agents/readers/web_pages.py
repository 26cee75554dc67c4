"""Turns HTML into text for a model."""


def as_text(html: str | bytes, charset: str | None = None) -> str:
    """Markdown, which keeps headings, tables and links."""
    # Imported here, since a web process never needs them.
    from bs4 import BeautifulSoup
    from markdownify import MarkdownConverter

    page = BeautifulSoup(html, "html.parser", from_encoding=charset)
    for element in page(["script", "style", "template", "svg", "img"]):
        element.extract()
    converter = MarkdownConverter(
        heading_style="atx", escape_underscores=False, escape_asterisks=False
    )
    try:
        return str(converter.convert_soup(page))
    except RecursionError:
        return page.get_text("\n", strip=True)  # unclosed tags nest without end
