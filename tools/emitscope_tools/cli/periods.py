"""The options with which `history` and `report` choose a period, a band and its channels."""

import math
import re
import time
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from datetime import UTC, datetime

from emitscope.monitor.history.store import HistoryFilter
from emitscope.samples import InputError
from emitscope.units import band_hertz, centre_hertz, rate_hertz
from emitscope_tools.cli.options import quantity

_AGO_S = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400, "w": 604_800}


def add_selection_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--since", type=when, default=-math.inf, metavar="TIME", help="such as 8h (ago), or 2027-01-02T06:00 (UTC)"
    )
    parser.add_argument("--until", type=when, default=math.inf, metavar="TIME", help="written as for --since")
    parser.add_argument("--band", nargs=2, metavar=("LOW", "HIGH"), help="such as 433M 435M")
    parser.add_argument("--stream", help="only this stream")
    parser.add_argument("--spacing", type=quantity(rate_hertz), metavar="HZ", help="of the channels, such as 12.5k")
    parser.add_argument(
        "--channel",
        type=quantity(centre_hertz),
        metavar="HZ",
        help="any one's centre, if not a multiple of the spacing",
    )


def selection(options: Namespace) -> HistoryFilter:
    if options.since > options.until:
        raise InputError("--since is later than --until")
    if options.channel is not None and options.spacing is None:
        raise InputError("--channel needs --spacing, such as 12.5k")
    if options.spacing is not None and options.spacing <= 0:
        raise InputError("--spacing must be above zero")
    try:
        band_hz = band_hertz(*options.band) if options.band else (-math.inf, math.inf)
    except InputError as error:
        raise InputError(f"--band: {error}") from None
    return HistoryFilter(options.since, options.until, band_hz, stream=options.stream)


def when(text: str) -> float:
    if re.fullmatch(r"[\d.]+ ?M( ago)?", text.strip()):
        raise ArgumentTypeError(f"{text!r} may be months or minutes; write it like 30d or 30min")
    if match := re.fullmatch(r"(\d+\.?\d*) ?(s|m|min|h|d|w)( ago)?", text.strip().lower()):
        return time.time() - float(match[1]) * _AGO_S[match[2]]
    if re.fullmatch(r"\d{9,10}(\.\d*)?", text.strip()):
        return float(text)
    try:
        moment = datetime.fromisoformat(text.strip().upper())
    except ValueError:
        raise ArgumentTypeError(
            f"{text!r} is not a time; write it like 8h, 2027-01-02 or 2027-01-02T06:00+01:00"
        ) from None
    return (moment if moment.tzinfo else moment.replace(tzinfo=UTC)).timestamp()
