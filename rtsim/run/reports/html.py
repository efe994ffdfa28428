"""The parts of a page that needs no other file. It is built as a tree, so a user's text stays text."""

import base64
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from lxml import etree

from rtsim.run.reports.account import printable

Node = Any
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_LONGEST_UNBROKEN = 24  # characters
_UNITS = r"(?: (?:[mµu]?s|m|N|kg|rad)\b\S*)"
_WORD = re.compile(rf"\S+{_UNITS}*")
_AMOUNT = re.compile(rf"((?<![\d.])-?\d[\d.]*(?:e[+-]?\d+)?{_UNITS}+|(?<==)-?\d[\d.e+-]*[:,]?)")
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1d2430; background: #fff; max-width: 62rem;
       margin: 0 auto; padding: 1rem; overflow-wrap: break-word }
header { padding: .8rem 1rem; border-left: .5rem solid; border-radius: .3rem }
header.passed { background: #e8f6ec; border-color: #1a7f37 }
header.failed { background: #fdecec; border-color: #c62828 }
h1 { margin: 0; font-size: 1.5rem } header p, header ul { margin: .3rem 0 }
h2 { margin: 1.8rem 0 .5rem; font-size: 1.2rem; border-bottom: 1px solid #d8dde5 }
h3 { margin: 1.2rem 0 .3rem; font-size: 1rem }
.wide { overflow-x: auto }
table { border-collapse: collapse; font-variant-numeric: tabular-nums; overflow-wrap: normal }
th, td { padding: .2rem 1.2rem .2rem 0; text-align: left; vertical-align: top }
.word { white-space: nowrap } :is(p, h3, dd) > .word { display: inline-block } .prose { min-width: 13rem }
th { color: #5a6474; font-weight: 600 } tr + tr { border-top: 1px solid #edf0f4 }
b.passed { color: #1a7f37 } b.failed { color: #c62828 } .quiet { color: #5a6474 }
.chain { display: grid; grid-template-columns: auto 1fr; gap: .15rem .9rem; margin: .5rem 0 }
.chain dt { color: #5a6474; white-space: nowrap; font-variant-numeric: tabular-nums }
.chain dd { margin: 0; min-width: 0 } .chain .failed { font-weight: 600; color: #a31d1d }
@media (max-width: 36rem) { .chain { display: block } .chain dd { margin-bottom: .4rem } }
figure { margin: .5rem 0; display: grid; gap: .4rem 1rem; align-items: start;
         grid-template-columns: repeat(auto-fill, minmax(min(19rem, 100%), 1fr)) }
img { width: 100%; display: block } .wide img { min-width: 40rem } summary { cursor: pointer }
code { background: #f2f4f7; padding: .1rem .3rem; user-select: all }
"""


def tag(name: str, /, *children: object, **attributes: str) -> Node:
    """A child that is no element becomes text. The attribute `class` is spelled `class_`."""
    node = etree.Element(name, {key.strip("_"): printable(value) for key, value in attributes.items()})
    for child in children:
        if isinstance(child, etree._Element):
            node.append(child)
        elif len(node):
            node[-1].tail = (node[-1].tail or "") + printable(child)
        else:
            node.text = (node.text or "") + printable(child)
    return node


def _cell(name: str, content: object) -> Node:
    """A line breaks only in a long text, and there only at a space that no unit follows."""
    if isinstance(content, etree._Element) or len(text := str(content)) <= _LONGEST_UNBROKEN:
        return tag(name, content, class_="word")
    words = [each for word in _WORD.findall(text) for each in (" ", tag("span", word, class_="word"))]
    return tag(name, *words[1:], class_="prose")


def prose(text: str) -> list[object]:
    """Children for a `tag`, in which no line breaks an amount, or the number after a key's `=`."""
    return [
        tag("span", part, class_="word") if odd % 2 else part for odd, part in enumerate(_AMOUNT.split(text))
    ]


def table(heads: Sequence[str], rows: Iterable[Iterable[object]]) -> Node:
    """With no row of heads if there are none. One that is wider than the window scrolls."""
    head = [tag("tr", *(_cell("th", text) for text in heads))] if heads else []
    body = (tag("tr", *(_cell("td", cell) for cell in row)) for row in rows)
    return tag("div", tag("table", *head, *body), class_="wide")


def image(svg: bytes | Sequence[bytes], description: str) -> Node:
    """An SVG as wide as the page, or several that share a row where there is room. The page holds them."""

    def img(content: bytes, alt: str) -> Node:
        return tag("img", src="data:image/svg+xml;base64," + base64.b64encode(content).decode(), alt=alt)

    if isinstance(svg, bytes):
        return tag("div", img(svg, description), class_="wide")
    return tag("figure", *(img(each, "") for each in svg), role="img", **{"aria-label": description})


def header(headline: str, *children: Node, passed: bool) -> Node:
    """The verdict, with which a page begins."""
    return tag("header", tag("h1", headline), *children, class_="passed" if passed else "failed")


def sections(parts: Mapping[str, Iterable[Node]]) -> list[Node]:
    """By title. One with no content is left out."""
    filled = {title: nodes for title, each in parts.items() if (nodes := list(each))}
    return [tag("section", tag("h2", title), *nodes) for title, nodes in filled.items()]


def bullets(texts: Iterable[str]) -> list[Node]:
    """A list, or nothing if it would be empty."""
    items = [tag("li", text) for text in texts]
    return [tag("ul", *items)] if items else []


def document(title: str, *body: Node) -> bytes:
    """A whole page, whose policy lets it load nothing and run no script."""
    head = tag(
        "head",
        tag("meta", charset="utf-8"),
        tag("meta", **{"http-equiv": "Content-Security-Policy", "content": _POLICY}),
        tag("meta", name="viewport", content="width=device-width, initial-scale=1"),
        tag("title", title),
        tag("style", _STYLE),
    )
    root = tag("html", head, tag("body", *body), lang="en")
    return etree.tostring(root, method="html", encoding="utf-8", doctype="<!DOCTYPE html>")
