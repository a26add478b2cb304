"""OME-XML names the files that hold its planes. Left as it is, it would send readers to the noisy ones."""

import html
import re
from pathlib import Path

from degrain.io.formats import marked, split_name

_REFERENCE = re.compile(
    r"""(<(?:\w+:)?(?:UUID|BinaryOnly)\b[^>]*?\b(?:FileName|MetadataFile)=)("[^"]*"|'[^']*')"""
)
_OWN_UUID = re.compile(r"""<(?:\w+:)?OME\b[^>]*?\bUUID=["']([^"']+)""")


def renamed(description: bytes, source: Path, target: Path) -> bytes | None:
    """A TIFF description for the file `target`, or None if all that it does is name a companion file.

    The other files of a set are given the names that denoising their folder gives them.
    """
    if not description.rstrip().endswith(b"OME>"):
        return description
    xml = description.decode(errors="surrogateescape")
    if re.search(r"""MetadataFile=["'][^"']*\.ome["']""", xml):
        return None
    names = {html.unescape(found[2][1:-1]) for found in _REFERENCE.finditer(xml)}
    own = {source.name}
    if uuid := _OWN_UUID.search(xml):  # The file may have been renamed since it was written.
        own |= {
            html.unescape(name) for name in re.findall(rf'FileName="([^"]*)"\s*>\s*{re.escape(uuid[1])}', xml)
        }
    elif len(names) == 1 and "BinaryOnly" not in xml:
        own |= names

    def rename(found: re.Match[str]) -> str:
        name = html.unescape(found[2][1:-1])
        if name in own:
            name = target.name
        elif target.name != source.name:
            name = marked(*split_name(name))
        return f'{found[1]}"{html.escape(name)}"'

    return _REFERENCE.sub(rename, xml).encode(errors="surrogateescape")
