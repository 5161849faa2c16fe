"""Recordings in each format, written from the formats' definitions and not with the product."""

import io
import json
import struct
import tarfile
import zlib

import numpy as np

from emitscope.sources.formats import open_recordings
from emitscope.sources.source import Overrides
from support.radios import pmt
from support.signals import RATE

GLOBAL = {"core:datatype": "cf32_le", "core:sample_rate": RATE, "core:version": "1.2.0"}
WHOLE = np.random.default_rng(0).integers(-128, 128, 6000)
IQ = (WHOLE / 128).astype(np.float32).view(np.complex64)
I16 = (WHOLE * 256).astype("<i2").tobytes()


def sigmf_text(common=(), captures=({"core:sample_start": 0},), annotations=()):
    return json.dumps({"global": GLOBAL | dict(common), "captures": captures, "annotations": annotations})


def write_pair(folder, data, *fields, name="r", encoding="utf-8"):
    (folder / f"{name}.sigmf-data").write_bytes(data)
    meta = folder / f"{name}.sigmf-meta"
    meta.write_text(sigmf_text(*fields), encoding=encoding)
    return meta


def tar(members, mode="w"):
    packed = io.BytesIO()
    with tarfile.open(fileobj=packed, mode=mode) as archive:
        for name, content in members.items():
            header = tarfile.TarInfo(name)
            header.size = len(content)
            archive.addfile(header, io.BytesIO(content))
    return packed.getvalue()


def riff_chunk(name, content, size=None):
    return struct.pack("<4sI", name, len(content) if size is None else size) + content + bytes(len(content) % 2)


def wav(*chunks, channels=2, bits=16, coding=1, rate=int(RATE), extensible=False, magic=b"RIFF"):
    block = channels * bits // 8
    layout = struct.pack("<HHIIHH", 0xFFFE if extensible else coding, channels, rate, rate * block, block, bits)
    layout += struct.pack("<HHIH14x", 22, bits, 0, coding) * extensible
    body = b"WAVE" + riff_chunk(b"fmt ", layout) + b"".join(chunks)
    return struct.pack("<4sI", magic, len(body)) + body


def rf64(data, *after):
    sizes = riff_chunk(b"ds64", struct.pack("<QQQI", 0, len(data), 0, 0))
    rest = wav(riff_chunk(b"data", data, 0xFFFFFFFF), *after)[12:]
    return b"RF64\xff\xff\xff\xffWAVE" + sizes + rest


def three_bytes(values):
    return values.astype("<i4").view(np.uint8).reshape(-1, 4)[:, :3].tobytes()


def blue(data, code=b"CF", order="<", step_s=1 / RATE, centre=None, file_type=1000, detached=False, **named_hz):
    header, representation = bytearray(512), b"EEEI" if order == "<" else b"IEEE"
    keywords = b""
    if centre is not None:
        keywords = struct.pack(f"{order}ihbc5s3s", 16, 11, 3, b"A", b"hello", b"WHO")
        keywords += struct.pack(f"{order}ihbcd8s", 24, 16, 7, b"D", centre, b"RF_FREQ")
    for name, value in named_hz.items():
        keywords += struct.pack(f"{order}ihbcd8s", 24, 16, len(name), b"D", value, name.encode())
    body = b"" if detached else data + bytes(-len(data) % 512)
    header[:12] = b"BLUE" + 2 * representation
    fields = detached, 1 + len(body) // 512, len(keywords), 0 if detached else 512, len(data), file_type, code
    struct.pack_into(f"{order}i8xiiddi2s", header, 12, *fields)
    struct.pack_into(f"{order}ddi", header, 256, 0, step_s, 1)
    return bytes(header) + body + keywords


def sdriq(data, bits=16, centre=5_800_000_000):
    header = struct.pack("<IQQII", int(RATE), centre, 1_700_000_000_000, bits, 0)
    return header + struct.pack("<I", zlib.crc32(header)) + data


def iq_tar_xml(count, layout="complex", kind="float32", channels=1):
    fields = {"Samples": count, "Clock": f"{RATE:e}", "Format": layout, "DataType": kind, "NumberOfChannels": channels}
    body = "".join(f"<{name}>{value}</{name}>" for name, value in (fields | {"DataFilename": "x.1ch"}).items())
    centre = '<DataImportExport_MandatoryData><CenterFrequency unit="Hz">28e9</CenterFrequency>'
    body += f"<UserData><RohdeSchwarz>{centre}</DataImportExport_MandatoryData></RohdeSchwarz></UserData>"
    return f'<?xml version="1.0"?>\n<RS_IQ_TAR_FileFormat fileFormatVersion="1">{body}</RS_IQ_TAR_FileFormat>'.encode()


def file_meta_header(byte_count, seconds=0.0, rate=RATE, **extra):
    """For complex floats."""

    def serialised(fields):
        entries = (b"\x09\x07" + pmt(name) + value for name, value in fields.items())
        return b"".join(entries) + b"\x06"

    extras = serialised({name: pmt(value) for name, value in extra.items()})
    fields = {name: struct.pack(">Bi", 3, value) for name, value in {"version": 0, "size": 8, "type": 5}.items()}
    others = {"rx_rate": rate, "rx_time": (int(seconds), seconds % 1), "cplx": True, "bytes": byte_count}
    fields |= {name: pmt(value) for name, value in (others | {"strt": 149 + len(extras)}).items()}
    return serialised(fields) + extras


def npy(array):
    np.save(saved := io.BytesIO(), array)
    return saved.getvalue()


def opened(path, content=None, **overrides):
    """The file's one recording."""
    if content is not None:
        path.write_bytes(content)
    (recording,) = open_recordings(path, Overrides(**overrides))
    return recording


def everything(recording, channel=0):
    return recording.read(recording.offset, recording.offset + recording.sample_count, channel)
