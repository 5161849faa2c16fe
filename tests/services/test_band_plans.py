"""Band plans and bookmarks, written from their programs' formats and as people type them."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from emitscope.services.band_plans import BandPlan, read_band_plan
from emitscope.services.frequency_tables import Allocation

BANDS = [("2 m", 144e6, 146.5e6), ("Café ISM", 433.05e6, 434.79e6)]
BOOKMARKS = [("Net", 14.2e6, 14.2027e6), ("Tower", 118.095e6, 118.105e6)]
SDRPP = {
    "Net": {"bandwidth": 2700.0, "frequency": 14200000.0, "mode": 4},
    "Tower": {"bandwidth": 10000.0, "frequency": 118100000.0, "mode": 2},
}
GQRX_BANDS = (
    "144000000,  146500000, NFM, 10, #90009470, 2 m\n# ISM\n433050000, 434790000, AM, 10, #90FF0000, Café ISM\n"
)
GQRX_BOOKMARKS = """# Tag name          ;  color
Untagged            ; #c0c0c0

# Frequency ; Name                     ; Modulation          ;  Bandwidth; Tags
    14200000; Net                      ; USB                 ;       2700; Untagged
   118100000; Tower                    ; AM                  ;      10000; Air,Local
"""


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    path = tmp_path_factory.mktemp("plans") / "plan"

    def written(text, encoding="utf-8"):
        path.write_bytes(text.encode(encoding))
        return read_band_plan(path)

    return written


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("name,start_hz,end_hz\n2 m,144000000,1.465E+08\nCafé ISM,433050000,434790000", BANDS),
        (
            "\ufeffPlan 2027;;\r\n\r\nFrom (MHz);To (MHz);Name\r\n144;146,5;2 m\r\nUHF;;\r\n433,050;434,790;Café ISM",
            BANDS,
        ),
        ('Low,High,Use\n"144,000,000","146,500,000",2 m\n,,\n433.05,434.79 MHz,Cafe\u0301 ISM,\n', BANDS),
        ("Name\tFrequency range\n2 m\t144–146.5 MHz\nCafé ISM\t433 050 - 434 790 kHz\n", BANDS),
        ("Start [kHz];Stop [kHz];Label\n144.000;146.500,0;2 m\n433.050;434.790;Café ISM\n", BANDS),
        (f"# minFrequency, maxFrequency, mode, step, color, name\n\n{GQRX_BANDS}", BANDS),
        (GQRX_BANDS, BANDS),
        (json.dumps({"bands": [{"name": n, "type": "x", "start": a, "end": b} for n, a, b in BANDS]}), BANDS),
        (GQRX_BOOKMARKS, BOOKMARKS),
        (json.dumps({"bookmarks": SDRPP}), BOOKMARKS),
        (json.dumps({"selectedList": "a", "lists": {"a": {"bookmarks": SDRPP}, "b": {"bookmarks": None}}}), BOOKMARKS),
        ("Location,Name,Frequency,Duplex,Mode\n1,Calling,145.500000,,FM\n", [("Calling", 145.5e6, 145.5e6)]),
    ],
    ids=lambda value: "",
)
def test_every_form_gives_the_same_entries(read, text, expected):
    assert read(text) == expected


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("name,frequency\nx,433.92\n", "line 2: 433.92 needs a unit"),
        ("name,frequency\nx,433920000\ny,145.5\n", "line 3: 145.5 needs a unit"),
        ("name,frequency (MHz)\nx,433,92\n", "line 2 has more cells"),
        ('name,frequency (MHz)\nx,"1,090"\n', "line 2: the mark in 1,090"),
        ("name,frequency (MHz)\n\nx,n/a\n", "line 3: 'n/a' is not a frequency"),
        ('frequency (MHz),name\n1,"x\n2,y\n', "line 2: a quotation mark"),
        ("frequency,name\n#DIV/0!,x\n", "line 2: '#DIV/0!' is not"),
        ("name,frequency,bandwidth\nx,433920000,12.5\n", "line 2: 12.5 needs a unit"),
        ("x,433920000\n", "no row is a heading"),
        ('{"bands": [{"name": "x", "start": 1}]}', "end"),
        ('{"other": 1}', "none of the"),
    ],
)
def test_what_is_in_doubt_is_refused_with_its_line(read, text, message):
    with pytest.raises(ValueError, match=message):
        read(text)


def test_a_spreadsheets_total_is_no_entry(read):
    assert read("name,start,end\nx,1M,2M\nTotal Radio,3M,4M\nTotal,4M,6M\n") == [
        ("x", 1e6, 2e6),
        ("Total Radio", 3e6, 4e6),
    ]


def test_another_encoding_is_named_and_an_unusable_entry_is_reported(read, caplog):
    with pytest.raises(ValueError, match="not UTF-8"):
        read("name,frequency\nCafé,433M\n", "cp1252")
    assert read("name,start,end\nx\x1b,1M,2M\ny,5M,4M\nz,,4M\n") == [("x\\x1b", 1e6, 2e6)]
    assert "5000000 Hz ends below its start" in caplog.text
    assert "z has no frequency" in caplog.text


@given(st.lists(st.sampled_from([*'1,;.\n" e-#{\0', "name", "freq", "MHz", "000"]), max_size=14))
def test_any_text_is_read_or_refused(read, pieces):
    try:
        assert all(0 <= low <= high for _, low, high in read("frequency (kHz);name\n1" + "".join(pieces)))
    except ValueError as error:
        assert type(error).__name__ == "InputError"


def test_the_narrowest_entry_that_holds_the_signal_names_it():
    entries = [("UHF", 300e6, 3e9), ("ISM", 433.05e6, 434.79e6), ("a", 433.9e6, 433.9e6), ("b", 433.91e6, 433.91e6)]
    plan = BandPlan([Allocation(*entry) for entry in entries])
    bands = [(433.9e6, 433.912e6), (433.895e6, 433.905e6), (434e6, 434.01e6), (424e6, 444e6), (1e6, 2e6)]
    assert [plan.name_at(*band) for band in bands] == ["b", "a", "ISM", "UHF", None]


def test_a_damaged_json_file_is_not_taken_for_a_table(tmp_path):
    (tmp_path / "plan.json").write_text('// mine\n{"bands": []}')
    with pytest.raises(ValueError, match="JSON is malformed"):
        read_band_plan(tmp_path / "plan.json")
