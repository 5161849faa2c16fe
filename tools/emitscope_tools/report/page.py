"""Fills in the report's page."""

import time
from collections.abc import Sequence
from importlib.metadata import version
from typing import NamedTuple

import numpy as np
from jinja2 import Environment, PackageLoader, StrictUndefined

from emitscope.monitor.history.reading import Record
from emitscope.monitor.spectrum import occupancy as occupied
from emitscope.text import printable
from emitscope_tools.report import figures, wording
from emitscope_tools.report.changes import centre_hz
from emitscope_tools.report.occupancy import Occupancy
from emitscope_tools.report.survey import BandSurvey
from emitscope_tools.table import with_prefix

MOST_LISTED_EMITTERS, MOST_LISTED_CHANNELS, MOST_TABLE_ROWS = 300, 20, 30
"""In a table of emitters, of channels, and of anything else. The page says how many more there are."""


class Input(NamedTuple):
    name: str
    start_s: float | None = None
    length_s: float | None = None


def page(title: str, inputs: Sequence[Input], notes: Sequence[str], surveys: Sequence[BandSurvey]) -> str:
    environment = Environment(
        loader=PackageLoader("emitscope_tools.report", "."),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: printable(value) if type(value) is str else value,
    )
    filters = [wording.moment, wording.duration, wording.megahertz, wording.band, wording.percent, wording.decibels]
    filters += [wording.details, wording.column_start, with_prefix, centre_hz, _longest_on, _busiest_channels]
    environment.filters |= {each.__name__.strip("_"): each for each in filters}
    environment.tests["date"] = wording.is_date
    return environment.get_template("page.html").render(
        title=title,
        inputs=inputs,
        notes=notes,
        surveys=surveys,
        figures=figures,
        made_s=time.time(),
        version=version("emitscope"),
        most_rows=MOST_TABLE_ROWS,
        occupied=occupied,
        typical_s=lambda observed_s: float(np.median(observed_s.sum(axis=0))),
    )


def _longest_on(emitters: Sequence[Record]) -> list[Record]:
    """As many as a table takes, those that an operator named among them, in order of frequency."""
    ranked = sorted(emitters, key=lambda each: (not each["name"], -each.get("on_s", 0)))
    return sorted(ranked[:MOST_LISTED_EMITTERS], key=centre_hz)


def _busiest_channels(occupancy: Occupancy) -> list[int]:
    """In order of frequency."""
    fractions = np.nan_to_num(occupancy.fractions(0))
    return sorted(
        int(channel) for channel in np.argsort(-fractions, kind="stable")[:MOST_LISTED_CHANNELS] if fractions[channel]
    )
