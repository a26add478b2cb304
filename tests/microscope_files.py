"""Small CZI, LIF, ND2 and LSM files, for which no library has a writer that every Python can install."""

import struct
from xml.sax.saxutils import quoteattr

import imagecodecs
import numpy as np
import tifffile
from image_files import noisy


def stack(*shape, dtype=np.uint16, seed=0):
    """Noisy planes of 24 x 32, no two alike."""
    planes = [noisy(24, 32, 1, dtype, seed=seed + n) for n in range(int(np.prod(shape)))]
    return np.reshape(planes, (*shape, 24, 32))


def write_czi(path, blocks, xml="", compression=0, part=0):
    """`blocks` has for each its pixels, and its start along each axis. `shrunk` marks a pyramid's."""

    def segment(name, body):
        return struct.pack("<16sqq", name, len(body), len(body)) + body

    def encoded(pixels):
        data = (pixels[..., ::-1] if pixels.ndim == 3 else pixels).tobytes()
        if compression == 6:
            return b"\3\1\1" + imagecodecs.zstd_encode(data[::2] + data[1::2])
        return {0: bytes, 2: imagecodecs.lzw_encode, 5: imagecodecs.zstd_encode}[compression](data)

    body, entries = b"", []
    for pixels, start in blocks:
        start = {"X": 0, "Y": 0} | start
        factor, stored = start.pop("shrunk", 1), {"Y": pixels.shape[0], "X": pixels.shape[1]}
        kind = pixels.itemsize - 1 + 3 * (pixels.ndim == 3)
        entry = struct.pack(
            "<2siqiiBB4si", b"DV", kind, 544 + len(body), part, compression, 0, 0, b"", len(start)
        )
        for axis, at in start.items():
            size = stored.get(axis, 1)
            entry += struct.pack(
                "<4siifi", axis.encode(), at, size * (factor if axis in "XY" else 1), 0, size
            )
        data = bytes(encoded(pixels))
        body += segment(
            b"ZISRAWSUBBLOCK", struct.pack("<iiq", 0, 0, len(data)) + entry.ljust(240, b"\0") + data
        )
        entries.append(entry)
    directory = segment(b"ZISRAWDIRECTORY", struct.pack("<i124x", len(entries)) + b"".join(entries))
    text = f"<ImageDocument><Metadata>{xml}</Metadata></ImageDocument>".encode()
    places = 544 + len(body), 544 + len(body) + len(directory)
    header = struct.pack("<iiii16s16siqqiq", 1, 0, 0, 0, b"", b"", 0, *places, 0, 0).ljust(512, b"\0")
    metadata = segment(b"ZISRAWMETADATA", struct.pack("<ii248x", len(text), 0) + text)
    path.write_bytes(segment(b"ZISRAWFILE", header) + body + directory + metadata)
    return path


def write_lif(path, images, steps, attachments=""):
    """`images` has by name each one's axes and array. Its channels are green, red and blue."""
    numbers = {"X": 1, "Y": 2, "Z": 3, "T": 4, "λ": 5, "M": 10}
    elements, blocks = "", b""
    for number, (name, (axes, array)) in enumerate(images.items()):
        sizes, strides = (
            dict(zip(axes, array.shape, strict=True)),
            dict(zip(axes, array.strides, strict=True)),
        )
        count, stride = sizes.get("C", sizes.get("S", 1)), strides.get("C", strides.get("S", 0))
        channels = "".join(
            f'<ChannelDescription DataType="0" ChannelTag="{3 - at if "S" in axes else 0}" '
            'Unit="" Min="0" Max="1" IsLUTInverted="0" '
            f'Resolution="{8 * array.itemsize}" NameOfMeasuredQuantity="" LUTName="{table}" '
            f'BytesInc="{at * stride}" BitInc="0"/>'
            for at, table in enumerate(["Green", "Red", "Blue"][:count])
        )
        dimensions = "".join(
            f'<DimensionDescription DimID="{numbers[axis]}" NumberOfElements="{size}" Origin="0" Unit="" '
            f'Length="{steps.get(axis, 1) * (size - 1)}" BitInc="0" BytesInc="{strides[axis]}"/>'
            for axis, size in sizes.items()
            if axis in numbers
        )
        elements += (
            f"<Element Name={quoteattr(name)}><Data><Image><ImageDescription><Channels>{channels}</Channels>"
            f"<Dimensions>{dimensions}</Dimensions></ImageDescription>{attachments}</Image></Data>"
            f'<Memory Size="{array.nbytes}" MemoryBlockID="B{number}"/></Element>'
        )
        blocks += struct.pack("<IIBQBI", 112, 0, 42, array.nbytes, 42, 2) + f"B{number}".encode("utf-16-le")
        blocks += array.tobytes()
    xml = f'<LMSDataContainerHeader Version="2"><Element Name="a"><Children>{elements}</Children></Element>'
    text = f"{xml}</LMSDataContainerHeader>".encode("utf-16-le")
    path.write_bytes(struct.pack("<IIBI", 112, len(text) + 5, 42, len(text) // 2) + text + blocks)
    return path


def write_nd2(path, frames, loops, names, chunks=None):
    """Each frame is Y, X and then its channels' samples. `loops` has each one's type and parameters."""

    def variant(values):
        kinds = {bool: "bool", int: "lx_uint32", float: "double", str: "CLxStringW"}
        return "".join(
            f"<{key}>{variant(value)}</{key}>"
            if isinstance(value, dict)
            else f'<{key} runtype="{kinds[type(value)]}" value={quoteattr(str(value))}/>'
            for key, value in values.items()
        )

    height, width, components = frames[0].shape
    experiment = {}
    for kind, parameters in reversed(loops):
        experiment = {"eType": kind, "uLoopPars": parameters, "ppNextLevelEx": {"a": experiment}}
    planes = {
        f"a{at}": {
            "sDescription": name,
            "pFluorescentProbe": {"m_sName": name},
            "uiColor": 255 << 8 * at,
            "uiCompCount": components // len(names),
        }
        for at, name in enumerate(names)
    }
    described = {
        "ImageAttributesLV": {
            "uiWidth": width,
            "uiHeight": height,
            "uiComp": components,
            "uiWidthBytes": frames[0][0].nbytes,
            "uiBpcInMemory": 8 * frames[0].itemsize,
            "uiBpcSignificant": 8 * frames[0].itemsize,
            "uiSequenceCount": len(frames),
        },
        "ImageMetadataLV": experiment,
        "ImageMetadataSeqLV|0": {
            "bCalibrated": True,
            "dCalibration": 0.25,
            "sPicturePlanes": {"uiCount": len(names), "sPlaneNew": planes},
        },
    }
    described |= {f"ImageDataSeq|{at}": bytes(8) + frame.tobytes() for at, frame in enumerate(frames)}

    def chunk(name, data, room=4072):
        return struct.pack("<IIQ", 0x0ABECEDA, room, len(data)) + name.ljust(room, b"\0") + data

    data, index = chunk(b"ND2 FILE SIGNATURE CHUNK NAME01!", b"Ver3.0".ljust(64, b"\0"), 32), b""
    for name, value in (described | (chunks or {})).items():
        body = f"<variant>{variant(value)}</variant>".encode() if isinstance(value, dict) else value
        index += f"{name}!".encode() + struct.pack("<QQ", len(data), len(body))
        data += chunk(f"{name}!".encode(), body)
    index += b"ND2 CHUNK MAP SIGNATURE 0000001!" + struct.pack("<Q", len(data))
    path.write_bytes(data + chunk(b"ND2 FILEMAP SIGNATURE NAME 0001!", index))
    return path


def write_lsm(path, array):
    """Positions, times, depths and channels, of 0.2 x 0.2 x 1.5 micrometres and 4 seconds."""
    info = np.zeros(1, tifffile.TIFF.CZ_LSMINFO)
    facts = {"MagicNumber": 67127628, "StructureSize": info.nbytes, "ScanType": 6, "TimeIntervall": 4}
    facts |= {"VoxelSizeX": 2e-7, "VoxelSizeY": 2e-7, "VoxelSizeZ": 1.5e-6}
    axes = ("P", "Time", "Z", "Channels", "Y", "X")
    for name, value in (facts | {f"Dimension{a}": n for a, n in zip(axes, array.shape, strict=True)}).items():
        info[name] = value
    tags = [(34412, 1, info.nbytes, info.tobytes())]
    with tifffile.TiffWriter(path, shaped=False) as writer:
        for page in array.reshape(-1, *array.shape[-3:]):
            writer.write(page, photometric="minisblack", planarconfig="separate", extratags=tags)
            writer.write(
                np.zeros((3, 8, 8), np.uint8), photometric="rgb", planarconfig="separate", subfiletype=1
            )
            tags = []
    # Unlike other TIFFs, LSM points to two channels' depths, though they would fit in their tag.
    data, tag, depths = path.read_bytes(), struct.pack("<HHI", 258, 3, 2), struct.pack("<HH", 16, 16)
    path.write_bytes(data.replace(tag + depths, tag + struct.pack("<I", len(data))) + depths)
    return path
