"""Folders of recordings."""

import json
import logging

import numpy as np
import pytest

from emitscope.samples import InputError
from emitscope.sources.folders import recordings_in
from support import OUTSIDE_DATA
from support.file_writers import (
    blue,
    everything,
    opened,
    sigmf_text,
    write_pair,
)
from support.signals import RATE

RECORDINGS = OUTSIDE_DATA / "recordings"


def test_a_folders_recordings_are_each_listed_once(tmp_path, caplog):
    caplog.set_level(logging.INFO)
    (tmp_path / "deep").mkdir()
    write_pair(tmp_path, bytes(8), name="pair")
    write_pair(tmp_path, bytes(8), {"emitscope:source": "deep/a.CU8"}, name="made")
    (tmp_path / "foreign.sigmf-meta").write_text(sigmf_text({"core:dataset": "samples.bin"}))
    for name in ("deep/a.CU8", "samples.bin", "orphan.sigmf-data", "README.md", "._a.cu8", "a.cu8.png", "junk.tmp"):
        (tmp_path / name).write_bytes(bytes(8))
    (tmp_path / "blue.tmp").write_bytes(blue(bytes(8)))
    (tmp_path / "loop").symlink_to(tmp_path)
    listed = [str(path.relative_to(tmp_path)) for path in recordings_in(tmp_path, pytest.fail)]
    assert listed == ["blue.tmp", "deep/a.CU8", "foreign.sigmf-meta", "orphan.sigmf-data", "pair.sigmf-meta"]
    assert "'README.md', 'a.cu8.png', 'junk.tmp', 'loop'" in caplog.text


@pytest.mark.skipif(not RECORDINGS.is_dir(), reason="the public recordings are not here")
def test_every_public_recording_opens_with_at_most_rate_and_format():
    for entry in json.loads((RECORDINGS / "manifest.json").read_text()):
        flags = {}
        try:
            opened(RECORDINGS / entry["path"])
        except InputError as error:
            needed = {"--rate": ("sample_rate", entry["sample_rate"] or RATE), "--format": ("format", entry["format"])}
            flags = dict(pair for flag, pair in needed.items() if flag in str(error))
        recording = opened(RECORDINGS / entry["path"], **flags)
        tuning, samples = recording.captures[0].tuning, everything(recording)
        assert len(samples) == entry["n_samples"], entry["path"]
        assert recording.format.name == entry["sample_type"] or entry["format"] == "pcap"
        assert tuning.sample_rate == (entry["sample_rate"] or tuning.sample_rate)
        assert tuning.center_frequency in (0, entry["center_frequency"]), entry["path"]
        assert np.isfinite(samples).all()
