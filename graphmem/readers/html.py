"""Web pages, as Markdown without links, menus or scripts."""

import re
import warnings
from collections.abc import Iterator
from datetime import datetime
from typing import BinaryIO

from bs4 import BeautifulSoup, Tag, UnusualUsageWarning
from markdownify import MarkdownConverter

from graphmem import limits
from graphmem.readers.decoding import decode
from graphmem.readers.items import Content, Layout, check_nodes
from graphmem.readers.markup import numeral, one_line, superscript
from graphmem.readers.moments import stated_moment
from graphmem.readers.tables import WIDEST_SPAN, GridRow, table_text

# "head" stays: in a page without a <body> tag, the parser leaves content there.
_NOT_CONTENT = {"title", "script", "style", "noscript", "template", "nav", "svg", "select"}
_NOT_CONTENT |= {"iframe", "rp", "rt"}
_FURNITURE_ROLES = {"navigation", "banner", "contentinfo", "search"}
_LINK_SIGNS = {"¶", "§", "#", "🔗", "\uf0c1"}
_NOT_DISPLAYED = re.compile(r"display\s*:\s*none", re.IGNORECASE)
_FONT_TAG = re.compile(r"</?font\b[^<>]*>", re.IGNORECASE)  # left open, they nest without end
_HEADINGS = ["h1", "h2", "h3", "h4", "h5", "h6"]
_BLOCKS = {"address", "aside", "center", "details", "fieldset", "figure", "footer", "form"}
_BLOCKS |= {"header", "legend", "summary"}
_KEPT = [*_HEADINGS, "p", "div", "article", "section", "blockquote", "br", "pre", "table", "img"]
_KEPT += ["ul", "ol", "li", "dl", "dt", "dd", "figcaption", "q", "sup", "del", "s", "[document]"]
_INLINE = {"span", "a", "b", "i", "em", "strong", "u", "strike"}
_STRUCK = re.compile(r"text-decoration[\w-]*\s*:[^;]*line-through", re.IGNORECASE)
_RAISED = re.compile(r"vertical-align\s*:\s*super", re.IGNORECASE)
_DATE_NAMES = ("article:published_time", "datepublished", "date", "dc.date", "dcterms.date")
_INVISIBLE = str.maketrans({"\xa0": " ", "\xad": "", "\u200b": ""})
_BLANK_LINES = re.compile(r"\n{3,}")


def read_html(stream: BinaryIO, layout: Layout) -> Iterator[Content]:
    yield page_content(decode(stream))


def page_content(markup: str) -> Content:
    check_nodes(markup.count("<") - markup.count("</"), limits.HTML_TAGS)
    warnings.filterwarnings("ignore", category=UnusualUsageWarning)  # XHTML is parsed as HTML
    page = BeautifulSoup(_FONT_TAG.sub("", markup), "lxml")
    stated = one_line(page.head.title.get_text()) if page.head and page.head.title else ""
    saved_at = _stated_date(page)
    _tidy(page)
    body = page.main if page.main and page.main.get_text(strip=True) else page
    heading = one_line(body.h1.get_text()) if body.h1 else ""
    # A stated title is often the heading followed by the name of the site.
    title = heading if heading and (stated.startswith(heading) or not stated) else stated
    text = _Converter().text_of(body)
    # Its tags refer to each other, and would wait for a full garbage collection.
    page.clear(decompose=True)
    return Content(text, title, saved_at=saved_at)


def _stated_date(page: BeautifulSoup) -> datetime | None:
    tags = page.find_all("meta", content=True)
    stated = {str(t.get("name") or t.get("property") or t.get("itemprop")).lower(): t for t in tags}
    moments = (stated_moment(stated[name]["content"]) for name in _DATE_NAMES if name in stated)
    return next(filter(None, moments), None)


def _tidy(page: BeautifulSoup) -> None:
    for tag in page.find_all():
        if tag.name in _NOT_CONTENT or _is_furniture(tag):
            tag.extract()
        elif tag.name == "strike" or _STRUCK.search(str(tag.get("style", ""))):
            if tag.name in _INLINE:
                tag.name = "s"
            elif tag.name in ("p", "td", "li", "div") and not tag.find(["p", "div", "ul", "table"]):
                inner = page.new_tag("s")
                inner.extend(list(tag.contents))
                tag.append(inner)
        elif tag.name in _INLINE and _RAISED.search(str(tag.get("style", ""))):
            tag.name = "sup"
    for tag in page.find_all(_BLOCKS):
        tag.name = "div"
    for numbered in page.find_all("ol"):
        number = _number(numbered, "start") - 1
        for item in numbered.find_all("li", recursive=False):
            number = _number(item, "value") if item.has_attr("value") else number + 1
            item["value"] = numeral(number, str(numbered.get("type", "1")))
    for table in page.find_all("table"):
        if table.get("role") == "presentation" or table.find(["table", "pre", *_HEADINGS]):
            # It lays out the page, and holds no data.
            for row in _rows(table):
                for tag in (row, *_cells(row)):
                    tag.name = "div"
            table.name = "div"


def _is_furniture(tag: Tag) -> bool:
    if tag.name in ("html", "body"):  # often hidden until a script has run
        return False
    is_hidden = tag.has_attr("hidden") or _NOT_DISPLAYED.search(str(tag.get("style", "")))
    is_marked = bool(is_hidden) or tag.get("role") in _FURNITURE_ROLES
    return is_marked or _is_menu(tag) or _is_control(tag)


def _is_control(tag: Tag) -> bool:
    """A sign that links to its own place, or a button beside the words of a heading."""
    if tag.name == "a":
        return "#" in str(tag.get("href", "")) and tag.get_text(strip=True) in _LINK_SIGNS
    if tag.name != "button" or not (heading := tag.find_parent(_HEADINGS)):
        return False
    words = (text for text in heading.find_all(string=True) if any(map(str.isalpha, text)))
    return any(not text.find_parent("button") for text in words)


def _is_menu(tag: Tag) -> bool:
    if tag.name != "ul" or not tag.find_parent("header"):
        return False
    return all(text.find_parent("a") for text in tag.find_all(string=True) if text.strip())


class _Converter(MarkdownConverter):
    def __init__(self) -> None:
        super().__init__(
            convert=_KEPT,
            heading_style="atx",
            bullets="-",
            escape_asterisks=False,
            escape_underscores=False,
            wrap=True,
            wrap_width=None,  # together, these join the lines of a paragraph
        )

    def text_of(self, tag: Tag) -> str:
        text = self.convert_soup(tag).translate(_INVISIBLE)
        return _BLANK_LINES.sub("\n\n", "\n".join(map(str.rstrip, text.split("\n")))).strip()

    def convert_img(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        alt = one_line(str(el.get("alt", "")))
        return f" {alt} " if alt and not parent_tags.intersection(_HEADINGS) else ""

    def convert_li(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        """The library would count the items before each one, which is slow in a long list."""
        marker = f"{el['value']}. " if el.has_attr("value") else "- "
        lines = text.strip().replace("\n", "\n" + " " * len(marker))
        return f"{marker}{lines}\n" if lines else ""

    def convert_sup(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return superscript(text)

    def convert_table(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        rows = [row for row in _rows(el) if row.get_text(strip=True)]
        caption = self.text_of(el.caption) if el.caption else ""
        return f"\n\n{caption}\n\n{table_text(self._grid(rows), _header_rows(rows))}\n\n"

    def _grid(self, rows: list[Tag]) -> Iterator[GridRow]:
        """The text of each row, in which a cell also stands in the rows below that it spans."""
        spanning: dict[
            int, tuple[str | None, int]
        ] = {}  # column: its text, and the row where it ends
        for number, row in enumerate(rows):
            spanning = {column: span for column, span in spanning.items() if span[1] > number}
            column = 0
            for cell in _cells(row):
                while column in spanning:
                    column += 1
                text = self.text_of(cell).removeprefix("- ").replace("\n- ", ", ")
                for n in range(min(_number(cell, "colspan"), WIDEST_SPAN)):
                    spanning[column] = (None if n else text, number + _number(cell, "rowspan"))
                    column += 1
            yield [spanning.get(n, ("", 0))[0] for n in range(max(spanning, default=-1) + 1)]


def _rows(table: Tag) -> list[Tag]:
    return [row for row in table.find_all("tr") if row.find_parent("table") is table]


def _cells(row: Tag) -> list[Tag]:
    return list(row.find_all(["th", "td"], recursive=False))


def _number(tag: Tag, attribute: str) -> int:
    value = str(tag.get(attribute, "")).strip()[:4]
    return int(value) or 1 if value.isdecimal() else 1


def _header_rows(rows: list[Tag]) -> int:
    """How many rows there are down to the last opening one made of several headers."""
    found = 0
    for number, row in enumerate(rows[:-1], 1):
        cells = [cell for cell in _cells(row) if cell.get_text(strip=True)]
        if len(cells) > 1:
            if not all(map(_is_header, cells)):
                break
            found = number
    return found


def _is_header(cell: Tag) -> bool:
    bold = cell.find(["b", "strong"])
    is_bold = bold is not None and bold.get_text(strip=True) == cell.get_text(strip=True)
    return cell.name == "th" or is_bold or cell.find_parent("thead") is not None
