"""Finding lost data in a page's strips or tiles, where tifffile and its codecs would fill it in."""

import math

import imagecodecs
from tifffile import COMPRESSION, TIFF, TiffFrame, TiffPage

from degrain.io.picture import cut_short, damaged

_FAX = (COMPRESSION.CCITTRLE, COMPRESSION.CCITTFAX3, COMPRESSION.CCITTFAX4)


def check_whole(frame: TiffPage | TiffFrame) -> None:
    file, page = frame.parent.filehandle, frame.keyframe
    assert page is not None
    places = list(zip(frame.dataoffsets, frame.databytecounts, strict=False))
    if max(map(sum, places)) > file.size:
        raise cut_short()
    if page.is_contiguous:
        return
    count = math.prod(page.chunked)
    may_be_sparse = page.is_tiled or page.is_geotiff or "GDAL_NODATA" in page.tags
    if len(places) < count:
        raise damaged()
    for index, (offset, size) in enumerate(places[:count]):
        if offset and size:
            file.seek(offset)
            _check_segment(page, index, file.read(size))
        elif not may_be_sparse:
            raise damaged()


def _check_segment(page: TiffPage, index: int, data: bytes) -> None:
    if page.compression == COMPRESSION.JPEG:
        from degrain.io.formats import jpeg

        jpeg.check_whole(page.jpegtables[:-2] + data[2:] if page.jpegtables else data)
    elif page.compression not in TIFF.IMAGE_COMPRESSIONS and page.compression not in _FAX:
        _, (_, _, top, left, _), (_, rows, columns, samples) = page.decode(None, index)

        def size(rows: int, columns: int) -> int:
            return rows * math.ceil(columns * samples * page.bitspersample / 8)

        stored = imagecodecs.bitorder_decode(data) if page.fillorder == 2 else data
        length = len(TIFF.DECOMPRESSORS[page.compression](stored, out=size(rows, columns)))
        rows = min(rows, page.imagelength - top)  # A tile on the edge may be stored without its margin.
        if length < size(rows, columns) and length != size(rows, min(columns, page.imagewidth - left)):
            raise damaged()
