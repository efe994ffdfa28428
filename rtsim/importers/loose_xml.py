"""Mends what XML forbids, but the parser of urdfdom and MuJoCo lets pass, so that robots' files have it."""

import re

_PROLOG = re.compile(rb"(\xef\xbb\xbf)?(\s*+)(?:(<\?xml\s[^>]*+>)|(?=<[^\0]))")
_VALUE = rb"""(?:"[^"]*+"|'[^']*+')"""
_ATTRIBUTE = re.compile(rb"""(=\s*+)(%b)""" % _VALUE)
_PIECE = re.compile(
    rb"""<!\[CDATA\[.*?(?:]]>|\Z)|<!--.*?(?:-->|\Z)|<[\w:.-]++(?:\s*+[\w:.-]++\s*+=\s*+%b)++|&[#\w]*+;?"""
    % _VALUE,
    re.DOTALL,
)
_BARE_AMPERSAND = re.compile(rb"&(?![#\w]++;)")


def well_formed(content: bytes) -> bytes:
    """The same document, with every element on its line. Anything else is left for the parser to judge."""
    if (prolog := _PROLOG.match(content)) is None:
        return content
    mark, space, declaration = prolog.groups(b"")
    declaration = re.sub(rb"version\s*=\s*%b" % _VALUE, b'version="1.0"', declaration)
    return mark + declaration + space + _PIECE.sub(_mended, content[prolog.end() :].rstrip(b"\0\x1a"))


def _mended(found: re.Match[bytes]) -> bytes:
    piece = found[0]
    if piece.startswith(b"<!"):
        # A comment may hold anything, such as a row of dashes.
        return b"\n" * piece.count(b"\n") if piece.startswith(b"<!--") and piece.endswith(b"-->") else piece
    piece = _BARE_AMPERSAND.sub(b"&amp;", piece)
    return _ATTRIBUTE.sub(lambda each: each[1] + each[2].replace(b"<", b"&lt;") + b" ", piece)
