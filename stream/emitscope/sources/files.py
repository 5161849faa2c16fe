"""Opens a file of samples by its name."""

from collections.abc import Iterator
from itertools import chain
from pathlib import Path

from emitscope.samples import FORMAT_HELP, Chunk, InputError, Tuning, sample_format
from emitscope.sources import sigmf
from emitscope.sources.recording import Capture, Recording, whole_samples
from emitscope.sources.source import Overrides, Replay, replay_chunk_samples

RAW_FORMATS = {
    ".cu8": "cu8",
    ".complex16u": "cu8",
    ".cs8": "ci8",
    ".complex16s": "ci8",
    ".cs16": "ci16_le",
    ".complex32s": "ci16_le",
    ".cf32": "cf32_le",
    ".cfile": "cf32_le",
    ".complex": "cf32_le",
}
CONTAINERS = {
    b"RIFF": "WAV",
    b"RF64": "WAV",
    b"\x93NUMPY": "NumPy",
    b"BLUE": "BLUE",
    b"\xd4\xc3\xb2\xa1": "packet capture",
}
"""Read as raw samples, these files' headers would shift the rest and give wrong results."""


def open_recording(path: Path, overrides: Overrides) -> Recording:
    """SigMF, by either file of the pair or their common stem; otherwise raw samples."""
    suffix = path.suffix.lower()
    if suffix == sigmf.META:
        return sigmf.open_sigmf(path, overrides)
    meta = path.with_suffix(sigmf.META) if suffix == sigmf.DATA else Path(f"{path}{sigmf.META}")
    if meta.is_file():
        return sigmf.open_sigmf(meta, overrides)
    if not path.is_file():
        raise InputError("is not a regular file" if path.exists() else "no such file")
    with path.open("rb") as file:
        start = file.read(8)
    container = next((name for magic, name in CONTAINERS.items() if start.startswith(magic)), None)
    if container or suffix == ".sigmf":
        raise InputError(f"is a {container or 'SigMF archive'} file; only SigMF pairs and raw samples can be read")
    format_name = overrides.format or RAW_FORMATS.get(suffix)
    if not format_name or overrides.sample_rate is None:
        needed = [f"--format ({FORMAT_HELP})"] * (not format_name) + ["--rate"] * (overrides.sample_rate is None)
        lacking = f"{meta.name} is not beside it" if suffix == sigmf.DATA else "raw samples do not describe themselves"
        raise InputError(f"{lacking}; give {' and '.join(needed)}")
    kind, tuning = sample_format(format_name), Tuning.checked(overrides.sample_rate, overrides.center_frequency or 0.0)
    return Recording(path, kind, [Capture(0, 0, whole_samples(path, path.stat().st_size, kind.sample_bytes), tuning)])


def replay_file(address: str, overrides: Overrides) -> Replay:
    """Each channel is a stream."""
    try:
        recording = open_recording(Path(address), overrides)
    except InputError as error:
        raise InputError(f"{address}: {error}") from None
    size = replay_chunk_samples(recording.captures[0].tuning.sample_rate)
    channels: list[Iterator[Chunk]] = [recording.chunks(size, channel) for channel in range(recording.channels)]
    return Replay(chain.from_iterable(zip(*channels, strict=True)))
