"""XML elements whose errors name the file, the line and the attribute."""

import contextlib
import math
import re
from dataclasses import dataclass
from pathlib import Path
from typing import cast

from lxml import etree

from rtsim.base.errors import FileError
from rtsim.base.notices import Notice, give
from rtsim.base.reading import read_bytes
from rtsim.importers.loose_xml import well_formed

MAX_MIB = 16
MAX_ELEMENTS = 200_000
MAX_DEPTH = 256
MAX_MAGNITUDE = 1e100
UNBOUNDED = 1e16
_TOO_DEEP = f"its elements nest deeper than the limit of {MAX_DEPTH}"
_NUMBER = re.compile(r"[+-]?([0-9]+(\.[0-9]*)?|\.[0-9]+)([eE][+-]?[0-9]+)?")
_INFINITY = re.compile(r"[+-]?inf(inity)?", re.IGNORECASE | re.ASCII)


def _explained(fault: str) -> str:
    if "depth in document" in fault:
        return _TOO_DEEP
    if "entity amplification" in fault or "entity reference loop" in fault or "entity nesting" in fault:
        return "its entities expand beyond the limit; write their content out"
    return f"not valid XML: {fault}"


@dataclass(frozen=True)
class Element:
    """An XML element, with the file and the link or joint that its messages should name."""

    path: Path
    node: etree._Element
    owner: str = ""  # such as "link 'foot'"

    @classmethod
    def parse(cls, path: Path, max_mib: int = MAX_MIB) -> "Element":
        """Read a file's root element. Raises FileError for bad XML, and past the limits of size and depth."""
        return cls.from_bytes(path, read_bytes(path, max_mib))

    @classmethod
    def from_bytes(cls, path: Path, content: bytes) -> "Element":
        if content.count(b"<") - content.count(b"</") > MAX_ELEMENTS:
            raise FileError(f"{path}: more than the limit of {MAX_ELEMENTS} elements")
        # The robots' own tools know nothing of namespaces, so files often leave a prefix undeclared.
        parser = etree.XMLParser(
            resolve_entities=False,
            no_network=True,
            remove_comments=True,
            remove_pis=True,
            recover=True,
            huge_tree=len(content) > 8 << 20 and b"<!ENTITY" not in content,  # a mesh's long lists of numbers
        )
        node = None
        with contextlib.suppress(etree.XMLSyntaxError):
            node = etree.fromstring(well_formed(content), parser)
        for fault in parser.error_log.filter_from_errors():
            if fault.type_name == "ERR_DOCUMENT_END":
                give(Notice(path, fault.line, "", "what follows the end of the root element is not read"))
            elif fault.domain_name != "NAMESPACE":
                raise FileError(f"{path}:{fault.line}: {_explained(fault.message)}")
        if node is None:
            raise FileError(f"{path}: not valid XML: it has no elements")
        if node.xpath("boolean(" + "/*" * (MAX_DEPTH + 1) + ")"):
            raise FileError(f"{path}: {_TOO_DEEP}")
        for entity in node.iter(etree.Entity):
            raise cls(path, entity).error(f"the entity {entity.text} is not expanded; write its content out")
        return cls(path, node)

    @property
    def tag(self) -> str:
        """The tag without its namespace or prefix."""
        return self.node.tag.rpartition("}")[2].rpartition(":")[2]

    def named(self) -> "Element":
        """The same element, with its `name` in every message about it or its children."""
        return Element(self.path, self.node, f"{self.tag} {self.text('name')!r}")

    def in_file(self) -> "Element":
        """The same element, with no link or joint in its messages."""
        return Element(self.path, self.node)

    @property
    def _line(self) -> int | None:
        return cast(int | None, self.node.sourceline)

    def _placed(self, message: str) -> str:
        place = f"{self.path}:{self.node.sourceline}" if self.node.sourceline else str(self.path)
        return ": ".join(filter(None, [place, self.owner, message]))

    def error(self, cause: str) -> FileError:
        return FileError(self._placed(cause))

    def warn(self, message: str) -> None:
        give(Notice(self.path, self._line, self.owner, message))

    def remark(self, message: str) -> None:
        give(Notice(self.path, self._line, self.owner, message, is_remark=True))

    def children(self, tag: str = "*") -> list["Element"]:
        children = (Element(self.path, node, self.owner) for node in self.node)
        return [child for child in children if tag in ("*", child.tag)]

    def named_children(self, tag: str) -> dict[str, "Element"]:
        """The children with this tag, by their `name`, which must be unique."""
        named: dict[str, Element] = {}
        for child in self.children(tag):
            name = child.text("name")
            if name in named:
                raise child.error(f"a second {tag} is named {name!r}")
            named[name] = child.named()
        return named

    def optional(self, tag: str) -> "Element | None":
        """The only child with this tag, or None. Of several the first counts, as in urdfdom."""
        found = self.children(tag)
        if len(found) > 1:
            found[1].warn(f"it has more than one <{tag}>, and only the first is read")
        return found[0] if found else None

    def required(self, tag: str) -> "Element":
        found = self.optional(tag)
        if found is None:
            raise self.error(f"<{self.tag}> has no <{tag}>")
        return found

    def has(self, attribute: str) -> bool:
        """An empty attribute counts as none."""
        return bool(self.node.get(attribute, "").strip())

    def text(self, attribute: str) -> str:
        """The value of an attribute, which must be there and not be empty."""
        value = self.node.get(attribute, "").strip()
        if not value:
            raise self.error(f"<{self.tag}> needs the attribute {attribute!r}")
        return value

    def numbers(self, attribute: str, count: int, default: list[float] | None = None) -> list[float]:
        """An attribute of exactly `count` numbers. Without a `default`, it is required."""
        if default is not None and not self.has(attribute):
            return default
        text = self.text(attribute)
        words, place = text.split(), f"<{self.tag}> {attribute}={text[:80]!r}"
        if "," in text:
            raise self.error(f"{place}: has a comma; decimals take a point, and spaces part numbers")
        if len(words) != count or not all(_NUMBER.fullmatch(word) for word in words):
            raise self.error(f"{place}: must be {'a number' if count == 1 else f'{count} numbers'}")
        values = [float(word) for word in words]
        if max(map(abs, values)) > MAX_MAGNITUDE:
            raise self.error(f"{place}: is too large")
        return values

    def number(self, attribute: str, default: float | None = None) -> float:
        return self.numbers(attribute, 1, None if default is None else [default])[0]

    def bound(self, attribute: str, default: float) -> float:
        """A number that may be infinite. Exporters write infinity, or a huge number, for no bound."""
        text = self.node.get(attribute, "").strip()
        is_number = _NUMBER.fullmatch(text) or _INFINITY.fullmatch(text)
        if is_number and abs(float(text)) >= UNBOUNDED:
            return math.copysign(math.inf, float(text))
        return self.number(attribute, default)

    def amount(self, attribute: str, default: float | None = None, slack: float = 0.0) -> float:
        """A number that may not be negative. One within `slack` below zero counts as zero."""
        value = self.number(attribute, default)
        if value < -slack:
            raise self.error(f"<{self.tag}> {attribute} is negative ({value:g})")
        return max(value, 0.0)
