from emitscope import Detection
from emitscope_tools.cli.tail import print_messages


def test_the_table_leads_with_the_level_and_has_a_line_for_each_change(capsys):
    params = {"power_dbfs": -41.26, "in_band_snr_db": 31.0, "snr_is_lower_bound": True, "clipped": True}
    first = Detection("fm", 0.9, 2_000_000, 2_250_000, 99.2e6, 99.4e6, -3.0, params, 7)
    named = first.changed(service="FM broadcast", allocation="Radio 9")
    from_an_older_pipeline = first.changed(params={}, emission_id=8)
    frames = enumerate([first, first, named, named, from_an_older_pipeline])
    common = {"stream": "roof", "kind": "detections", "sample_rate": 1e6}
    print_messages([common | {"seq": seq, "detections": [part]} for seq, part in frames], as_json=False)
    assert [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()] == [
        "stream id label conf start length centre width level in-band SNR service",
        "roof 7 fm 0.90 2.000 s 250 ms 99.3 MHz 200 kHz -41.3 dBFS >31.0 dB (clipped)",
        "roof 7 fm 0.90 2.000 s 250 ms 99.3 MHz 200 kHz -41.3 dBFS >31.0 dB FM broadcast [Radio 9] (clipped)",
        "roof 8 fm 0.90 2.000 s 250 ms 99.3 MHz 200 kHz",
    ]
