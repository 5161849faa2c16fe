import json
import logging
import math
import re
import sys
import time
from argparse import ArgumentParser, ArgumentTypeError, Namespace
from collections.abc import Iterable
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from emitscope.export.outputs import output
from emitscope.export.spreadsheet import utc_text
from emitscope.monitor.history import store
from emitscope.monitor.history.exports import write_csv
from emitscope.samples import InputError
from emitscope.sigmf.history import write_sigmf
from emitscope.units import band_hertz
from emitscope_tools.cli.options import add_force_option
from emitscope_tools.table import snr, with_prefix

_AGO_S = {"s": 1, "m": 60, "min": 60, "h": 3600, "d": 86_400, "w": 604_800}
_SIGNAL_HEADER = f"{'label':8} {'centre':>15} {'width':>10} {'SNR':>8}"
_HEADERS = {
    "emitters": f"{'id':>5}  {'first seen (UTC)':19}  {'last seen':19}  {_SIGNAL_HEADER} {'duty':>6}",
    "emissions": f"{'emitter':>7}  {'start (UTC)':23} {'length':>10}  {_SIGNAL_HEADER}",
    "alerts": f"{'emitter':>7}  {'time (UTC)':19}  {_SIGNAL_HEADER}  {'rule':20}",
}

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", type=Path, help=f"the history (default: {store.default_path()})")
    parser.add_argument("--history", type=Path, metavar="FILE", help="the same, as `run` spells it")
    tables = parser.add_mutually_exclusive_group()
    for table, text in (("emissions", "every emission"), ("alerts", "the alerts")):
        tables.add_argument(
            f"--{table}", dest="table", action="store_const", const=table, help=f"list {text}, not the emitters"
        )
    parser.add_argument(
        "--since", type=when, default=-math.inf, metavar="TIME", help="such as 8h (ago), or 2027-01-02T06:00 (UTC)"
    )
    parser.add_argument("--until", type=when, default=math.inf, metavar="TIME", help="written as for --since")
    parser.add_argument("--band", nargs=2, metavar=("LOW", "HIGH"), help="such as 433M 435M")
    parser.add_argument("--label", action="append", default=[], help="may be repeated, or list several with commas")
    parser.add_argument("--stream", help="only this stream")
    parser.add_argument("--emitter", type=int, metavar="ID", help="only this emitter")
    forms = parser.add_mutually_exclusive_group()
    forms.add_argument("--json", action="store_true", help="print one record a line")
    forms.add_argument("--csv", nargs="?", const="-", metavar="OUT.csv", help="write CSV (default: to standard output)")
    forms.add_argument("--sigmf", type=Path, metavar="OUT", help="write the emissions as SigMF annotations")
    add_force_option(parser)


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


def main(options: Namespace) -> None:
    path, table = options.file or options.history or store.default_path(), options.table or "emitters"
    if options.csv not in (None, "-") and Path(options.csv).suffix.lower() not in (".csv", ".txt"):
        raise InputError(f"--csv would write {options.csv}; give it a name that ends in .csv, or put it last")
    for other in store.other_defaults(path):
        log.info("another pipeline has written %s; name that file to list it", other)
    if not path.is_file():
        raise InputError(f"there is no history at {path}; `emitscope run` writes one")
    if options.since > options.until:
        raise InputError("--since is later than --until")
    if options.sigmf and table == "alerts":
        raise InputError("--sigmf writes emissions, not alerts")
    labels = [label.strip() for given in options.label for label in given.split(",")]
    try:
        band_hz = band_hertz(*options.band) if options.band else (-math.inf, math.inf)
    except InputError as error:
        raise InputError(f"--band: {error}") from None
    wanted = store.Filter(options.since, options.until, band_hz, labels, options.stream, options.emitter)
    with store.opened_to_read(path) as database:
        records = store.records(database, "emissions" if options.sigmf else table, wanted) if database else ()
        if options.sigmf:
            for written in write_sigmf(options.sigmf, records, options.force):
                log.info("wrote %s", written)
        elif options.csv == "-":
            write_csv(sys.stdout, table, records)
        elif options.csv:
            with (
                output(Path(options.csv), options.force) as draft,
                draft.open("w", newline="", encoding="utf-8") as file,
            ):
                write_csv(file, table, records)
        elif options.json:
            sys.stdout.writelines(f"{json.dumps(record)}\n" for record in records)
        else:
            _print_table(table, records)


def _print_table(table: str, records: Iterable[dict[str, Any]]) -> None:
    record = None
    for number, record in enumerate(records):
        if not number:
            print(f"{_HEADERS[table]}  {'stream':10} name")
        low, high = record["freq_low_hz"], record["freq_high_hz"]
        signal = f"{record['label']:8} {with_prefix((low + high) / 2, 'Hz', 7):>15} {with_prefix(high - low, 'Hz'):>10}"
        signal += f" {snr(record['snr_db'], record.get('params', record))}"
        if table == "emitters":
            times = "  ".join(_time(record[f"{end}_seen_s"]) for end in ("first", "last"))
            line = f"{record['id']:5}  {times}  {signal} {record['duty']:6.1%}"
        elif table == "emissions":
            length = with_prefix((record["stop_sample"] - record["start_sample"]) / record["sample_rate"], "s")
            line = f"{record['emitter_id'] or '-':>7}  {_time(record['start_s'], 23)} {length:>10}  {signal}"
        else:
            line = f"{record['emitter_id']:7}  {_time(record['time_s'])}  {signal}  {record['rule']:20}"
        print(f"{line}  {record['stream']:10} {record['name']}{' (ignored)' * record.get('ignored', 0)}".rstrip())
    if record is None:
        log.info("no %s match", table)


def _time(time_s: float, length: int = 19) -> str:
    return utc_text(time_s)[:length].replace("T", " ")
