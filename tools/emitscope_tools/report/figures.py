"""The report's pictures, as SVG for a page that fetches nothing."""

import base64
import math
from collections.abc import Sequence
from io import BytesIO
from typing import Any

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import AutoDateLocator, ConciseDateFormatter
from matplotlib.figure import Figure

from emitscope.monitor.history.grids import SpectrumGrid
from emitscope.monitor.history.reading import Record
from emitscope_tools.report.occupancy import Occupancy
from emitscope_tools.report.wording import is_date

WIDTH_IN, DPI = 7.3, 200
"""An A4 page within its margins, with a pixel for each of a waterfall's columns."""
STYLE: Any = {"font.size": 7.5, "axes.linewidth": 0.6, "svg.hashsalt": "emitscope", "axes.formatter.useoffset": False}
UNOBSERVED = "#c9ccd1"
LEAST_SPAN_DB = 20.0
MOST_FIGURE_COLUMNS = 600
"""Of occupancy. With more channels, a column shows the busiest of its own, which would otherwise be too thin to see."""
MARK_SPACING = 1 / 45
"""Of the width, between two emitters' numbers."""
SHORTEST_DATED_S = 10.0
"""A shorter period's axis is in seconds from its start."""
_PANELS = {"width_ratios": [60, 1], "wspace": 0.03, "hspace": 0.04, "left": 0.1, "right": 0.925}


@mpl.rc_context(STYLE)
def spectrum_figure(waterfall: SpectrumGrid, emitters: Sequence[Record]) -> str:
    """The spectrum over the waterfall. The strongest emitters are marked with their numbers."""
    figure = Figure((WIDTH_IN, 6.6), DPI)
    layout = _PANELS | {"height_ratios": [2, 3], "top": 0.965, "bottom": 0.06}
    (trace, corner), (picture, key) = figure.subplots(2, 2, sharex="col", gridspec_kw=layout)
    corner.remove()
    is_calibrated = np.isfinite(waterfall.calibration_db[waterfall.observed_s.any(axis=0)]).all()
    offset_db, unit = (waterfall.calibration_db, "dBm") if is_calibrated else (0, "dBFS")
    maximum_db = np.fmax.reduce(waterfall.max_dbfs) + offset_db
    floor_db = _time_mean_db(waterfall.floor_dbfs, waterfall.observed_s) + offset_db
    mean_db = _time_mean_db(waterfall.mean_dbfs, waterfall.observed_s) + offset_db
    frequencies_mhz = waterfall.frequencies_hz / 1e6
    trace.plot(frequencies_mhz, maximum_db, "#d9822b", lw=0.6, label="Maximum")
    trace.plot(frequencies_mhz, mean_db, "#1f4e8c", lw=0.7, label="Mean")
    trace.plot(frequencies_mhz, floor_db, "black", lw=0.7, ls=(0, (4, 2)), label="Noise floor")
    trace.set(ylabel=f"Level ({unit})")
    trace.margins(y=0.1)
    trace.grid(lw=0.3, color="#d5d8dc")
    trace.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=3, frameon=False, borderaxespad=0)
    _mark(trace, waterfall, maximum_db, emitters)
    levels_db = waterfall.max_dbfs + offset_db
    known_db = levels_db[np.isfinite(levels_db)]
    lowest_db, highest_db = np.quantile(known_db, [0.05, 1]) if len(known_db) else (0, 0)
    limits_db = lowest_db, max(highest_db, lowest_db + LEAST_SPAN_DB)
    edges_hz = np.append(waterfall.bands_hz[:, 0], waterfall.bands_hz[-1, 1])
    _draw_grid(picture, key, levels_db, edges_hz, waterfall.times_s, "viridis", limits_db, f"Maximum ({unit})")
    return _data_url(figure)


@mpl.rc_context(STYLE)
def occupancy_figure(occupancy: Occupancy) -> str:
    """Each channel over the whole period, and below that in each interval."""
    figure = Figure((WIDTH_IN, 3.9), DPI)
    layout = _PANELS | {"height_ratios": [1, 3], "hspace": 0.08, "top": 0.98, "bottom": 0.1}
    (bars, corner), (picture, key) = figure.subplots(2, 2, sharex="col", gridspec_kw=layout)
    corner.remove()
    half_hz = occupancy.spacing_hz / 2
    firsts = np.arange(0, len(occupancy.centres_hz), math.ceil(len(occupancy.centres_hz) / MOST_FIGURE_COLUMNS))
    edges_hz = np.append(occupancy.centres_hz[firsts] - half_hz, occupancy.centres_hz[-1] + half_hz)
    whole, each = (
        100 * np.fmax.reduceat(fractions, firsts, -1) for fractions in (occupancy.fractions(0), occupancy.fractions())
    )
    bars.stairs(np.nan_to_num(whole), edges_hz / 1e6, fill=True, color="#1f4e8c")
    bars.set(ylabel="Whole period (%)", ylim=(0, 105), yticks=[0, 50, 100])
    bars.grid(axis="y", lw=0.3, color="#d5d8dc")
    _draw_grid(picture, key, each, edges_hz, occupancy.times_s, "OrRd", (0, 100), "Occupancy (%)")
    return _data_url(figure)


def _time_mean_db(levels_db: np.ndarray, observed_s: np.ndarray) -> np.ndarray:
    weights_s = np.where(np.isfinite(levels_db), observed_s, 0)
    with np.errstate(invalid="ignore"):
        return 10 * np.log10(np.nansum(weights_s * 10 ** (levels_db / 10), axis=0) / weights_s.sum(axis=0))


def _mark(axes: Axes, waterfall: SpectrumGrid, maximum_db: np.ndarray, emitters: Sequence[Record]) -> None:
    (lows_hz, highs_hz), marked = waterfall.bands_hz.T, list[int]()
    for emitter in sorted(emitters, key=lambda each: -each["snr_db"]):
        is_own = (highs_hz >= emitter["freq_low_hz"]) & (lows_hz <= emitter["freq_high_hz"]) & np.isfinite(maximum_db)
        peak = int(np.where(is_own, maximum_db, -np.inf).argmax())
        if is_own.any() and all(abs(peak - other) > MARK_SPACING * len(lows_hz) for other in marked):
            place = waterfall.frequencies_hz[peak] / 1e6, maximum_db[peak]
            axes.annotate(str(emitter["id"]), place, (0, 2), textcoords="offset points", ha="center", size=6)
            marked.append(peak)


def _draw_grid(
    axes: Axes,
    key: Axes,
    values: np.ndarray,
    edges_hz: np.ndarray,
    times_s: np.ndarray,
    colours: str,
    limits: tuple[float, float],
    title: str,
) -> None:
    """Time runs downward."""
    if is_dated := is_date(times_s[0]) and times_s[-1] - times_s[0] >= SHORTEST_DATED_S:
        axes.yaxis.set_major_locator(locator := AutoDateLocator(tz="UTC", minticks=4))
        axes.yaxis.set_major_formatter(ConciseDateFormatter(locator, tz="UTC", show_offset=False))
    times = times_s / 86_400 if is_dated else times_s - is_date(times_s[0]) * times_s[0]
    colour_map = mpl.colormaps[colours].with_extremes(bad=UNOBSERVED)
    image = axes.pcolorfast(edges_hz / 1e6, times, values, cmap=colour_map, vmin=limits[0], vmax=limits[1])
    axes.set(xlabel="Frequency (MHz)", ylabel="Time (UTC)" if is_dated else "Time (s)", ylim=(times[-1], times[0]))
    axes.set(xlim=(edges_hz[0] / 1e6, edges_hz[-1] / 1e6))
    axes.figure.colorbar(image, key, label=title)


def _data_url(figure: Figure) -> str:
    figure.savefig(svg := BytesIO(), format="svg", metadata={"Date": None})
    return f"data:image/svg+xml;base64,{base64.b64encode(svg.getvalue()).decode()}"
