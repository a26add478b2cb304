"""Which of a TIFF file's directories hold its pictures. They may hang below a page, as its SubIFDs."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from itertools import zip_longest
from typing import Literal

from tifffile import TiffFile, TiffPage

from degrain.io.picture import cut_short


@dataclass
class Pages:
    """The planes of a file: first one for each page, then the further pictures below those."""

    count: int
    indices: dict[int, int] = field(default_factory=dict)
    """The index of each plane, by the offset of its directory."""
    below: dict[int, TiffPage] = field(default_factory=dict)
    """The planes that are SubIFDs."""
    thumbnails: dict[int, TiffPage] = field(default_factory=dict)
    """The pages that are only a small copy of such a plane, and hold its metadata."""
    has_pyramid: bool = False


def find_pages(tiff: TiffFile) -> Pages:
    pages = Pages(len(tiff.pages))
    if _next_offset(tiff, tiff.pages[-1].offset):
        raise cut_short()  # tifffile would go on with the pages that it has found.
    further, seen = [], {page.offset: page.subifds for page in tiff.pages}
    pages.indices = {offset: index for index, offset in enumerate(seen)}
    for index in [index for index, subifds in enumerate(seen.values()) if subifds]:
        page = tiff.pages[index].aspage()
        family = [page, *_descendants(tiff, page, seen)]
        largest = max(family, key=lambda member: member.imagelength * member.imagewidth)
        pictures = [member for member in family if not _is_smaller_copy(member, largest)]
        if pictures[0] is not page:
            pages.below[index], pages.thumbnails[index] = pictures[0], page
            del pages.indices[page.offset]
        pages.has_pyramid |= len(pictures) + (index in pages.thumbnails) < len(family)
        further.append(pictures[1:])
    # The first SubIFD of every page, then the second: a stack's description counts them in that order.
    for picture in (picture for level in zip_longest(*further) for picture in level if picture):
        pages.below[pages.count] = picture
        pages.count += 1
    pages.indices |= {picture.offset: index for index, picture in pages.below.items()}
    return pages


def _next_offset(tiff: TiffFile, offset: int) -> int:
    """Where the directory after the one at `offset` starts, or 0 if there is none."""
    layout, file = tiff.tiff, tiff.filehandle
    order: Literal["big", "little"] = "big" if tiff.byteorder == ">" else "little"
    file.seek(offset)
    file.seek(int.from_bytes(file.read(layout.tagnosize), order) * layout.tagsize, 1)
    if len(pointer := file.read(layout.offsetsize)) < layout.offsetsize:
        raise cut_short()
    return int.from_bytes(pointer, order)


def _descendants(
    tiff: TiffFile, page: TiffPage, seen: dict[int, tuple[int, ...] | None]
) -> Iterator[TiffPage]:
    """A page lists its SubIFDs, or lists the first and chains the rest to it. Each may have its own."""
    for offset in page.subifds or ():
        while offset and offset not in seen:
            following = _next_offset(tiff, offset)
            tiff.filehandle.seek(offset)
            child = TiffPage(tiff, (*page.treeindex, len(seen)))
            seen[offset], offset = child.subifds, following
            if child.shape:
                yield child
            yield from _descendants(tiff, child, seen)


def _is_smaller_copy(page: TiffPage, whole: TiffPage) -> bool:
    """Many writers leave such a page unmarked, so its proportions count too, to within a pixel."""
    height, width = whole.imagelength, whole.imagewidth
    skew = abs(page.imagelength * width - page.imagewidth * height)
    is_smaller = page.imagelength * page.imagewidth < height * width
    return is_smaller and (page.is_reduced or skew <= height + width)
