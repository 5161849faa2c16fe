import json
import os
from dataclasses import replace

import numpy as np
import pytest

import emitscope
from emitscope.analysis.framing import Span
from emitscope.monitor.config import AlertRule, CaptureSettings, Config, Selection, read_config
from emitscope.monitor.history import store
from emitscope.monitor.history.corrected import corrected_labels
from emitscope.pipeline import codec
from emitscope.pipeline.items import AccountKey, Job
from emitscope.samples import InputError, Tuning
from emitscope_tools.benchmark.target import PipelineProcess
from support.commands import cli, json_lines
from support.corrected import fresh
from support.live import until, worker_of
from support.new_waveforms import example
from support.signals import RATE, noise
from support.watching import FRAME, START_S, Watched, api, fetch, part


@pytest.fixture(scope="module")
def fobs():
    return fresh("fob", 8)


@pytest.fixture(scope="module")
def meter():
    """It is `fsk2` too."""
    return fresh("meter", 1)[0]


def hear(watched, found, centre_hz):
    """That emission again, at another frequency. Returns its emitter's id, unless it is ignored."""
    start, stop, given = part(found.label, centre_hz, found.freq_high_hz - found.freq_low_hz, stop=3200, **found.params)
    watched.silence(1)  # like bursts in quicker succession would be a hopper's
    return next(iter(watched.frame((start, stop, given | {"embedding": found.embedding}))), None)


def correct(watched, key, label):
    watched.monitor.answer({"request": "edit", "emitter_id": key, "changes": {"label": label}})
    watched.collect()


def shown(watched, key):
    watched.collect()
    record = watched.emitters()[key]
    return record["label"], record["label_source"]


def taught(watched, fobs, label="Garage door"):
    keys = [hear(watched, found, 1e6 * number) for number, found in enumerate(fobs[:5])]
    for key in keys:
        correct(watched, key, label)
    return keys


def stored_labels(path, key):
    with store.opened_to_read(path) as database:
        wanted = store.HistoryFilter(emitter_id=key)
        labels = [record["label"] for record in store.records(database, "emissions", wanted)]
        assert len(list(store.records(database, "emissions", replace(wanted, labels=labels)))) == len(labels)
        return labels


def test_a_correction_sticks_to_its_emitter_and_alone_names_no_other(fobs, tmp_path):
    with Watched(history=tmp_path / "h") as watched:
        key = hear(watched, fobs[0], 0)
        correct(watched, key, "FSK4")
        assert (hear(watched, fobs[1], 0), shown(watched, key)) == (key, ("fsk4", "corrected"))
        assert shown(watched, hear(watched, fobs[2], 1e6)) == ("fsk2", "model")
    assert stored_labels(tmp_path / "h", key) == ["fsk4"] * 2
    with Watched(history=tmp_path / "h") as watched:
        correct(watched, key, "")
        assert shown(watched, key) == ("fsk2", "model")
    assert stored_labels(tmp_path / "h", key) == ["fsk2"] * 2


def test_five_examples_name_the_known_and_the_new_until_one_is_undone(fobs, meter):
    with Watched(Config(alert=(AlertRule(name="Door", labels=frozenset({"garage door"})),))) as watched:
        earlier, other = hear(watched, fobs[5], -1e6), hear(watched, meter, -2e6)
        keys = taught(watched, fobs)
        until(lambda: shown(watched, earlier) == ("Garage door", "learned"))
        later = hear(watched, fobs[6], -3e6)
        assert watched.of("appeared")[-1]["emitter"]["label"] == "Garage door"
        assert watched.alerts() == [("Door", later)]
        assert shown(watched, other) == shown(watched, hear(watched, meter, -4e6)) == ("fsk2", "model")
        correct(watched, keys[0], "")
        until(lambda: {shown(watched, key) for key in (keys[0], earlier, later)} == {("fsk2", "model")})


def test_one_emitter_heard_five_times_is_enough_and_what_it_taught_does_not_drift(fobs, meter):
    with Watched() as watched:
        (key,) = {hear(watched, found, 0) for found in fobs[:5]}
        correct(watched, key, "fob")
        for _ in range(5):
            assert hear(watched, replace(fobs[0], embedding=meter.embedding), 0) == key
        assert shown(watched, hear(watched, fobs[7], 1e6)) == ("fob", "learned")


@pytest.mark.parametrize(("start", "examples"), [(0, 1), (100_000, 5)])
def test_an_emission_gives_another_example_for_each_burst_that_is_identified(fobs, start, examples):
    with Watched() as watched:
        for found in fobs[:7]:
            *times, given = part("fsk2", 0, start=start, emission=1)
            watched.frame((*times, given | {"embedding": found.embedding}))
    assert [record["examples"] for record in watched.emitters().values()] == [examples]


def test_a_wrongly_learned_label_is_corrected_back_for_its_like_too(fobs):
    with Watched() as watched:
        taught(watched, fobs)
        correct(watched, hear(watched, fobs[5], -1e6), "fsk2")
        assert shown(watched, hear(watched, fobs[5], -2e6)) == ("fsk2", "model")


def test_bare_carriers_teach_nothing():
    with Watched() as watched:
        for key in watched.frame(*(part("cw", 1e4 * number, 10) for number in range(5))):
            correct(watched, key, "spur")
        assert shown(watched, watched.frame(part("cw", 1e5, 10))[0]) == ("cw", "model")


def test_analyze_and_scan_use_a_historys_corrections_without_pytorch(fobs, tmp_path, monkeypatch):
    monkeypatch.setattr(store, "default_path", lambda: tmp_path / "h")
    with Watched(history=tmp_path / "h") as watched:
        taught(watched, fobs)
    samples = example("fob", np.random.default_rng(1))[0].astype(np.complex64)
    (found,) = emitscope.analyze(samples, RATE, corrections="default")
    assert (found.label, found.embedding) == ("Garage door", None)
    samples.tofile(tmp_path / "x.cf32")
    arguments = "scan", tmp_path / "x.cf32", "--rate", "1M", "--json", "--corrections", tmp_path / "h"
    result = cli(*arguments, env=os.environ | {"PYTHONPROFILEIMPORTTIME": "1"})
    assert [found["label"] for found in json_lines(result)] == ["Garage door"]
    assert {"numpy", "torch"} & set(result.stderr.split()) == {"numpy"}
    with pytest.raises(InputError, match="no history at"):
        emitscope.analyze(samples, RATE, corrections=tmp_path / "missing")


def test_a_rule_may_name_a_label_that_is_declared_or_was_ever_corrected(fobs, tmp_path):
    rules = '[[alert]]\nlabels = "garage door"\n[[ignore]]\nlabels = "garage door"\n'
    (path := tmp_path / "c.toml").write_text(rules)
    with pytest.raises(InputError, match=r"(?s)unknown label 'garage door'.*emitters.own_labels"):
        read_config(path, ["fsk2"], corrected_labels(tmp_path / "h"))
    for label in "Garage door", "":
        with Watched(history=tmp_path / "h") as watched:
            correct(watched, hear(watched, fobs[0], 0), label)
    assert read_config(path, ["fsk2"], corrected_labels(tmp_path / "h")).alert[0].labels == {"garage door"}
    path.write_text(rules + '[emitters]\nown_labels = "Garage\xa0door"')
    assert read_config(path, ["fsk2"]).ignore[0].labels == {"garage door"}


@pytest.mark.parametrize(("ignored", "kept"), [("garage door", "fsk2"), ("fsk2", "Garage door")])
def test_ignoring_goes_by_the_corrected_or_learned_label(fobs, meter, tmp_path, ignored, kept):
    with Watched(history=tmp_path / "h") as watched:
        taught(watched, fobs)
    rules = AlertRule(name="Any", cooldown_s=0), AlertRule(name="Gone", gone=True)
    with Watched(Config((Selection(labels=frozenset({ignored})),), rules), tmp_path / "h") as watched:
        watched.paused_s = 100
        published = [hear(watched, *each) for each in [(fobs[0], 0), (fobs[6], -3e6), (meter, -4e6)]]
        watched.silence(5)
    assert [bool(key) for key in published] == [kept != "fsk2", kept != "fsk2", kept == "fsk2"]
    assert {event["alert"]["label"] for event in watched.of("alert")} == {kept}
    with store.opened_to_read(tmp_path / "h") as database:
        assert {each["label"] for each in store.records(database, "emissions", store.HistoryFilter(START_S + 100))} == {
            kept
        }


def test_a_captures_annotations_bear_the_corrected_label(tmp_path):
    rule, burst = AlertRule(labels=frozenset({"gate"}), capture=True), part("fsk2", 0, stop=9000)
    with Watched(Config(alert=(rule,), captures=CaptureSettings(tmp_path))) as watched:
        correct(watched, watched.frame(burst, samples=noise(FRAME))[0], "Gate")
        watched.frame(burst, part("cw", 1e5, 10), samples=noise(FRAME))
    notes = json.loads((tmp_path / watched.of("alert")[0]["alert"]["capture"]).read_text())["annotations"]
    assert sorted(note["core:label"] for note in notes) == ["Gate", "Gate", "cw"]


def test_an_embedding_crosses_between_stages_and_is_not_published(fobs):
    job = Job(AccountKey(1, 1, 0), Span("s", Tuning(RATE, 0.0), False, 0, 0, 0, 100, None), 0, detections=fobs[:1])
    assert codec.decode(codec.encode(job)).detections[0].embedding == fobs[0].embedding is not None
    assert "embedding" not in fobs[0].to_dict()


def test_a_running_pipeline_learns_and_remembers_when_its_worker_is_killed(tmp_path):
    def emitters(stream):
        samples = example("fob", np.random.default_rng(list(stream.encode())))[0].astype(np.complex64)
        with emitscope.Sender(running.source, stream=stream, sample_rate=RATE, timeout_s=120) as sender:
            sender.send(np.concatenate([samples, noise(2**18)]))
        return until(lambda: [each for each in api(running.dashboard, "emitters") if each["stream"] == stream])

    def stored():
        with store.opened_to_read(tmp_path / "h") as database:
            return [record["label"] for record in store.records(database, "emitters", store.HistoryFilter())]

    with PipelineProcess(["--history", str(tmp_path / "h"), "--lossless"]) as running:
        for stream in "abcde":
            (record,) = emitters(stream)
            assert fetch(running.dashboard, f"api/emitters/{record['id']}", "PATCH", {"label": "fob"})[0] == 200
        assert [each["label"] for each in emitters("f")] == ["fob"]
        until(lambda: stored() == ["fob"] * 6)
        worker = worker_of(running.process)
        worker.kill()
        worker.wait()
        assert [(each["label"], each["label_source"]) for each in emitters("g")] == [("fob", "learned")]
