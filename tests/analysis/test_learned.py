from dataclasses import replace

import numpy as np
import pytest

from emitscope.analysis.identify.examples import example_of
from emitscope.analysis.identify.learned import LearnedLabels
from support.corrected import fresh, known, outcome, strongest
from support.signals import at_frequency, noise, placed

FRESH = 15


@pytest.fixture(scope="module")
def examples():
    """A family of many rates, one device that only a fit finds, and one that the model calls what others are."""
    return {kind: fresh(kind, 5 + FRESH) for kind in ("p4", "radar", "meter")}


def test_five_examples_name_their_like_and_no_other(examples):
    others = known(26)
    for kind, own in examples.items():
        rest = [(found.label, found) for other in examples if other != kind for found in examples[other]]
        f1, lost = outcome(kind, own, others + rest)
        assert (f1 >= 0.9, lost) == (True, 0), kind


def test_a_device_is_told_from_one_with_another_period_even_when_too_faint_to_embed(examples):
    radars = examples["radar"]
    for embedding in (radars[5].embedding, None):
        learned = LearnedLabels(("radar", [example_of(replace(found, embedding=embedding))]) for found in radars[:5])
        same = replace(radars[5], embedding=embedding)
        slower = replace(same, params=same.params | {"period_s": 1.2 * same.params["period_s"]})
        assert [learned.renamed(found).label for found in (same, slower)] == ["radar", "lfm"]


def test_several_labels_are_learned_at_once_and_four_examples_name_nothing(examples):
    counts = {"p4": 5, "radar": 5, "meter": 4}
    learned = LearnedLabels((kind, [example_of(each)]) for kind in counts for each in examples[kind][: counts[kind]])
    assert [learned.renamed(own[0]).label for own in examples.values()] == ["p4", "radar", "fsk2"]


def test_a_faint_word_of_on_off_keying_is_an_example():
    gaps = np.random.default_rng(0).choice([1, 3], 50)
    word = np.repeat(np.concatenate([[1] + [0] * gap for gap in gaps]), 180).astype(np.float32)
    (found,) = strongest([placed(word * at_frequency(0.2, len(word), -5), 40_000, 2**17) + noise(2**17)])
    assert (found.label, bool(example_of(found))) == ("pulse", True)
