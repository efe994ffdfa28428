"""The parts of a page that needs no other file. It is built as a tree, so a user's text stays text."""

import base64
from collections.abc import Iterable, Sequence
from typing import Any

from lxml import etree

from rtsim.run.reports.account import printable

Node = Any
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; color: #1d2430; background: #fff; max-width: 62rem;
       margin: 0 auto; padding: 1.2rem; overflow-wrap: anywhere }
header { padding: .8rem 1.2rem; border-left: .5rem solid; border-radius: .3rem }
header.passed { background: #e8f6ec; border-color: #1a7f37 }
header.failed { background: #fdecec; border-color: #c62828 }
h1 { margin: 0; font-size: 1.6rem } header p, header ul { margin: .3rem 0 }
h2 { margin: 1.8rem 0 .5rem; font-size: 1.2rem; border-bottom: 1px solid #d8dde5 }
h3 { margin: 1.2rem 0 .3rem; font-size: 1rem }
table { border-collapse: collapse; font-variant-numeric: tabular-nums }
th, td { padding: .2rem 1.4rem .2rem 0; text-align: left; vertical-align: top }
th { color: #5a6474; font-weight: 600 } tr + tr { border-top: 1px solid #edf0f4 }
b.passed { color: #1a7f37 } b.failed { color: #c62828 } .quiet { color: #5a6474 }
img { width: 100% } code { background: #f2f4f7; padding: .1rem .3rem } summary { cursor: pointer }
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


def table(heads: Sequence[str], rows: Iterable[Iterable[object]]) -> Node:
    """With no row of heads if there are none."""
    head = [tag("tr", *(tag("th", text) for text in heads))] if heads else []
    return tag("table", *head, *(tag("tr", *(tag("td", cell) for cell in row)) for row in rows))


def image(svg: bytes, description: str) -> Node:
    """An SVG that is held in the page itself."""
    return tag("img", src="data:image/svg+xml;base64," + base64.b64encode(svg).decode(), alt=description)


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
    return etree.tostring(root, method="html", encoding="utf-8", doctype="<!DOCTYPE html>", pretty_print=True)
