"""OME-XML names the files that hold its planes. Left as it is, it would send readers to the noisy ones."""

import html
import re
from pathlib import Path

from degrain.io.formats import marked, split_name

_QUOTED = r"""("[^"]*"|'[^']*')"""
_REFERENCE = re.compile(
    rf"(<(?:\w+:)?(?:UUID|BinaryOnly)\b[^>]*?\b(?:FileName|MetadataFile)\s*=\s*){_QUOTED}"
)
_ROOT = re.compile(rf"<(?:\w+:)?OME\b(?:[^>]*?\bUUID\s*=\s*{_QUOTED})?")
_PIXELS = re.compile(rb"""<(?:\w+:)?Pixels\b(?:[^>"']|"[^"]*"|'[^']*')*>""")
_TYPE = re.compile(rb"""(\s(?:Pixel)?Type\s*=\s*["'])([^"']*)""")
_BITS = re.compile(rb"""\sSignificantBits\s*=\s*["'][^"']*["']""")


def renamed(description: bytes, source: Path, target: Path) -> bytes | None:
    """A TIFF description for the file `target`, or None if all that it does is name a companion file.

    The other files of a set are given the names that denoising their folder gives them.
    """
    xml = description.decode(errors="surrogateescape")
    if not (root := _ROOT.search(xml)):
        return description
    references = [(_name(found), xml[found.end() : found.end() + 200]) for found in _REFERENCE.finditer(xml)]
    names = {name for name, _ in references}
    if any(name.lower().endswith(".ome") for name in names):
        return None
    own = {source.name}
    if root[1]:  # The file may have been renamed since it was written, but its UUID stays.
        own |= {name for name, after in references if root[1][1:-1] in after.partition("</")[0]}
    elif len(names) == 1 and "BinaryOnly" not in xml:
        own |= names

    def rename(found: re.Match[str]) -> str:
        name = _name(found)
        if name in own:
            name = target.name
        elif target.name != source.name:
            name = marked(*split_name(name))
        return f'{found[1]}"{html.escape(name)}"'

    return _REFERENCE.sub(rename, xml).encode(errors="surrogateescape")


def retyped(description: bytes, dtype: str) -> bytes:
    """A TIFF description whose images all have the type with that NumPy name."""
    name = dtype.replace("float32", "float").encode()
    return _PIXELS.sub(lambda tag: _BITS.sub(b"", _TYPE.sub(rb"\g<1>" + name, tag[0])), description)


def describes_others(description: bytes) -> bool:
    """Whether it also stands for other files, or for images of several types."""
    xml = description.decode(errors="surrogateescape")
    types = {found[2] for tag in _PIXELS.findall(description) if (found := _TYPE.search(tag))}
    return len(types) > 1 or "BinaryOnly" in xml or len(set(map(_name, _REFERENCE.finditer(xml)))) > 1


def _name(reference: re.Match[str]) -> str:
    return html.unescape(reference[2][1:-1])
