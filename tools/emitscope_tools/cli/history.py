import json
import logging
import math
import sys
import time
from argparse import ArgumentParser, Namespace
from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

from emitscope.export.outputs import output
from emitscope.monitor.history import store
from emitscope.monitor.history.exports import write_csv
from emitscope.monitor.history.occupancy import occupancy_records
from emitscope.monitor.history.reading import WRITING_LAG_S, Gap, History, open_history, other_histories
from emitscope.samples import InputError
from emitscope.sigmf.history import write_sigmf
from emitscope.units import seconds
from emitscope_tools import history_tables
from emitscope_tools.cli import periods
from emitscope_tools.cli.options import add_force_option, quantity

_TABLES = {
    "emissions": "every emission",
    "alerts": "the alerts",
    "occupancy": "the fraction of the time that the band, and with --spacing each channel, was occupied",
    "gaps": "the times that were not observed",
    "levels": "one --emitter's level over time",
}

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("file", nargs="?", type=Path, help=f"the history (default: {store.default_path()})")
    parser.add_argument("--history", type=Path, metavar="FILE", help="the same, as `run` spells it")
    tables = parser.add_mutually_exclusive_group()
    for table, text in _TABLES.items():
        tables.add_argument(f"--{table}", dest="table", action="store_const", const=table, help=f"list {text}")
    periods.add_selection_options(parser)
    parser.add_argument("--label", action="append", default=[], help="may be repeated, or list several with commas")
    parser.add_argument("--emitter", type=int, metavar="ID", help="only this emitter")
    parser.add_argument("--every", type=quantity(seconds), metavar="TIME", help="occupancy by intervals, such as 1h")
    forms = parser.add_mutually_exclusive_group()
    forms.add_argument("--json", action="store_true", help="print one record a line")
    forms.add_argument("--csv", nargs="?", const="-", metavar="OUT.csv", help="write CSV (default: to standard output)")
    forms.add_argument("--sigmf", type=Path, metavar="OUT", help="write the emissions as SigMF annotations")
    add_force_option(parser)


def main(options: Namespace) -> None:
    path, table = options.file or options.history or store.default_path(), options.table or "emitters"
    if options.csv not in (None, "-") and Path(options.csv).suffix.lower() not in (".csv", ".txt"):
        raise InputError(f"--csv would write {options.csv}; give it a name that ends in .csv, or put it last")
    for other in other_histories(path):
        log.info("another pipeline has written %s; name that file to list it", other)
    if not path.is_file():
        raise InputError(f"there is no history at {path}; `emitscope run` writes one")
    _check_together(options, table)
    labels = [label.strip() for given in options.label for label in given.split(",")]
    wanted = replace(periods.selection(options), labels=labels, emitter_id=options.emitter)
    with open_history(path) as history:
        records = _records(history, "emissions" if options.sigmf else table, wanted, options)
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
            line = None
            for line in history_tables.lines(table, records):
                print(line)
            if line is None:
                log.info("no %s match", "spectra" if table == "occupancy" else table)


def _records(history: History, table: str, wanted: store.HistoryFilter, options: Namespace) -> Iterable[dict[str, Any]]:
    if table == "occupancy":
        return occupancy_records(history, wanted, options.spacing, options.channel or 0.0, options.every)
    if table == "gaps":
        return map(vars, _gaps(history, wanted))
    return history.levels(options.emitter, wanted) if table == "levels" else getattr(history, table)(wanted)


def _gaps(history: History, wanted: store.HistoryFilter) -> list[Gap]:
    """A period with only a start runs up to now, so that a receiver which stopped for good is not passed over."""
    now_s, gaps = time.time(), history.gaps(wanted)
    if math.isfinite(wanted.since_s) and wanted.until_s == math.inf:
        for known in history.coverage(store.HistoryFilter(stream=wanted.stream)):
            if now_s - (start_s := max(known.stop_s, wanted.since_s)) > WRITING_LAG_S:
                gaps.append(Gap(known.stream, start_s, now_s, now_s - start_s, "stopped"))
    return sorted(gaps, key=lambda gap: gap.start_s)


def _check_together(options: Namespace, table: str) -> None:
    if options.sigmf and table not in ("emitters", "emissions"):
        raise InputError(f"--sigmf writes emissions, not {table}")
    if table != "occupancy" and (options.spacing, options.channel, options.every) != (None, None, None):
        raise InputError("--spacing, --channel and --every go with --occupancy")
    if options.every == 0:
        raise InputError("--every must be above zero")
    if table in ("occupancy", "gaps") and (options.label or options.emitter is not None):
        raise InputError(f"--{table} is of all signals together; leave out --label and --emitter")
    if table == "levels" and options.emitter is None:
        raise InputError("--levels needs --emitter ID")
