"""Good files for a fuzzer or a property test to damage, and what must hold however they are damaged."""

import gzip
import io
import struct
import zipfile
from contextlib import suppress
from itertools import islice
from pathlib import Path

import numpy as np
from scipy.io import savemat

from emitscope.samples import InputError, Tuning
from emitscope.sigmf.annotations import annotations
from emitscope.sources.formats import open_recordings
from emitscope.sources.formats.names import named_format, tuning_of
from emitscope.sources.source import Overrides
from support.file_writers import blue, file_meta_header, iq_tar_xml, npy, rf64, riff_chunk, sdriq, sigmf_text, tar, wav

DATA = np.arange(24, dtype="<f4").tobytes()
META = sigmf_text(
    {"core:num_channels": 2, "core:offset": 1, "core:trailing_bytes": 8, "core:dataset": "x.sigmf-data"},
    [
        {
            "core:sample_start": 1,
            "core:header_bytes": 8,
            "core:frequency": 1e9,
            "core:datetime": "2026-01-01T00:00:00Z",
        },
        {"core:sample_start": 2, "core:datetime": "2026-01-01T00:00:09.5Z"},
        {"core:sample_start": 3, "core:global_index": 99},
    ],
    [{"core:sample_start": 2, "core:sample_count": 1, "core:freq_lower_edge": 1, "core:freq_upper_edge": 2}],
).encode()
MEMBERS = {"x/x.sigmf-meta": META, "x/x.sigmf-data": DATA}


def _zipped(compression):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", compression) as archive:
        for name, content in MEMBERS.items():
            archive.writestr(zipfile.ZipInfo(name), content, compression)
    return packed.getvalue()


def _matlab(**options):
    savemat(saved := io.BytesIO(), {"Y": np.ones(16, np.complex64), "XDelta": 1e-6}, **options)
    return saved.getvalue() if "format" in options else b"MATLAB 5.0 MAT-file".ljust(116) + saved.getvalue()[116:]


SEEDS = {
    "wav": [
        wav(riff_chunk(b"auxi", struct.pack("<32xI", 7)), *[riff_chunk(b"kiwi", b"a") + riff_chunk(b"data", DATA)] * 2),
        wav(riff_chunk(b"auxi", b'<a RadioCenterFreq="1"/>'), riff_chunk(b"data", DATA, 0), bits=24, extensible=True),
        rf64(DATA),
    ],
    "npy": [npy(np.ones(shape, kind)) for shape, kind in [(9, "c8"), ((2, 9), ">i2"), ((9, 3), "f8")]],
    "blue": [blue(DATA, centre=1e9), blue(DATA, b"SI", ">")],
    "sigmf-meta": [META, sigmf_text().encode()],
    "sigmf": [
        tar(MEMBERS)[:3584],
        tar({"é" * 60: b""} | MEMBERS)[:5120],
        *(tar(MEMBERS, mode) for mode in ("w:gz", "w:xz")),
        *map(_zipped, (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED)),
    ],
    "mat": [_matlab(), _matlab(do_compression=True), _matlab(format="4")],
    "sdriq": [sdriq(DATA)],
    "iq.tar": [tar({"x.xml": iq_tar_xml(12), "x.1ch": DATA})[:3072], iq_tar_xml(12)],
    "dat": [file_meta_header(96) + DATA + file_meta_header(96, 9.5, 2e6, rx_freq=1e9) + DATA],
    "1k.cf32.gz": [gzip.compress(DATA, mtime=0)],
    "name": [
        b"cap_433_92M_2_048Msps_40m_2.44G.cs16",
        b"g001_433.92M_250k.cu8",
        b"gqrx_20200101_120000_145800000_1800000_fc.raw",
        b"HackRF-433_920MHz-2MSps.complex16s",
        b"20171127T104156Z_77500_HB9RYZ_iq.wav",
    ],
}


def check(kind, content, folder):
    """It is refused with a cause, or gives just the samples that it promises."""
    with suppress(InputError, OSError):
        if kind == "name":
            named_format(path := Path(content.decode(errors="surrogateescape")))
            assert tuning_of(path, Overrides()).sample_rate > 0
            return
        if not (data := folder / "x.sigmf-data").exists():
            data.write_bytes(DATA)
        (path := folder / f"x.{kind}").unlink(missing_ok=True)  # some file systems flush a file that is overwritten
        path.write_bytes(content)
        for recording in islice(open_recordings(path, Overrides(1e6 if kind == "npy" else None)), 4):
            chunks = list(recording.chunks(2**16, recording.channels - 1))
            assert sum(len(chunk.samples) for chunk in chunks) == recording.sample_count > 0
            assert [chunk.first_sample for chunk in chunks] == sorted({chunk.first_sample for chunk in chunks})
            for chunk in chunks:
                assert chunk.samples.dtype == (np.float32 if recording.format.real else np.complex64)
                assert chunk.tuning == Tuning.checked(chunk.tuning.sample_rate, chunk.tuning.center_frequency)
            assert all(0 <= box.start_sample <= box.stop_sample for box in annotations(recording))
