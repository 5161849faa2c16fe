import csv
import io
import json

import numpy as np
import pytest
import sigmf

from emitscope import Detection
from emitscope.export.spreadsheet import CsvWriter
from emitscope.samples import Chunk, InputError, Tuning
from emitscope.sigmf.annotations import annotation, annotations
from emitscope.sigmf.writing import write_recording
from support.file_writers import everything, opened
from support.signals import noise

TUNING = Tuning(1e6, 433e6)


@pytest.mark.filterwarnings("error")
def test_a_written_recording_validates_and_reads_back_with_its_gaps_and_retunes(tmp_path):
    samples = noise(400)
    chunks = [
        Chunk("s", samples[:100], TUNING, 7000, time_ns=1_800_000_000_000_000_001),
        Chunk("s", samples[100:200], TUNING, 7100),
        Chunk("s", samples[200:300], TUNING, 8000),
        Chunk("s", samples[300:], Tuning(1e6, 434e6), 8100),
    ]
    boxes = [(8050, 9000), (0, 10), (6000, 8010)]
    found = [Detection("fsk2", 0.5, *box, 1.0, 2.0, np.float32(3), {"tones_hz": [1.0, 2.0]}) for box in boxes]
    meta = write_recording(tmp_path / "new/a.1", chunks, map(annotation, found), common={"core:description": "café"})
    theirs = sigmf.fromfile(meta)
    theirs.validate()
    np.testing.assert_array_equal(theirs.read_samples(), samples)
    assert theirs.get_captures()[0]["core:datetime"] == "2027-01-15T08:00:00.000000001Z"
    recording = opened(meta)
    np.testing.assert_array_equal(everything(recording), samples)
    assert [(c.first_sample, c.tuning.center_frequency) for c in recording.captures] == [
        (0, 433e6),
        (1000, 433e6),
        (1100, 434e6),
    ]
    assert [(box.start_sample, box.stop_sample) for box in annotations(recording)] == [(0, 210), (250, 400)]
    assert annotations(recording)[0].fields["emitscope:confidence"] == 0.5


def test_a_failed_write_leaves_the_old_pair_and_nothing_else(tmp_path):
    meta = write_recording(tmp_path / "a", [Chunk("s", noise(10), TUNING, 0)])
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(InputError, match="one sample rate"):
        write_recording(meta, [Chunk("s", noise(20), TUNING, 0), Chunk("s", noise(20), Tuning(5, 0), 20)])
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
    assert json.loads(before[meta])["global"]["core:datatype"] == "cf32_le"


def test_csv_keeps_text_as_text_and_numbers_as_numbers():
    writer = CsvWriter(file := io.StringIO(newline=""), ["name", "level", "tones"])
    texts = ["=1+1", " @x", "-2", "+a", 'a,"b"\n;=c\x1b']
    for text in texts:
        writer.write({"name": text, "level": -1.5, "tones": [-1.0, 2.0], "other": 1})
    writer.write({})
    file.seek(0)
    assert list(csv.reader(file)) == [
        ["name", "level", "tones"],
        *([f"'{text}", "-1.5", "[-1.0 2.0]"] for text in texts[:-1]),
        [r'a,"b"\n;=c\x1b', "-1.5", "[-1.0 2.0]"],
        ["", "", ""],
    ]


def test_csv_keeps_the_digits_that_were_measured():
    row = {"carrier_hz": 433920123.456, "sweep_hz": 0.123456789, "start_s": 1234.1234567891, "width_s": 1.23456789e-7}
    row |= {"snr_db": -1e-5 - 12.3456, "confidence": 0.987654, "duty": 0.00123456, "tones_hz": [1e8 + 0.26], "n": 12345}
    CsvWriter(file := io.StringIO(), list(row)).write(row)
    expected = '433920123.5,0.123457,1234.123456789,1.23457e-07,-12.35,0.988,0.00123,"[100000000.3]",12345'
    assert file.getvalue().splitlines()[1] == expected
