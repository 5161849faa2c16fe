"""The options with which `run` sweeps a range."""

from argparse import ArgumentParser, Namespace
from collections.abc import Sequence
from dataclasses import replace

from emitscope import units
from emitscope.samples import InputError
from emitscope.sources.source import Overrides
from emitscope_tools.cli.options import overrides, quantity

TUNABLE_KINDS = ("rtl_tcp", "soapy")
SHORTEST_DWELL_S = 0.001
LONGEST_SETTLE_S = 5.0
"""No tuner takes longer, so a larger figure was meant as milliseconds."""


def add_sweep_options(parser: ArgumentParser) -> None:
    parser.add_argument(
        "--sweep",
        nargs="+",
        metavar=("LOW", "HIGH"),
        help="step an rtl_tcp: or soapy: radio across this range, such as 400M 470M",
    )
    parser.add_argument(
        "--dwell", type=quantity(units.seconds), metavar="S", help="at each step, such as 500ms (default: one frame)"
    )
    parser.add_argument(
        "--settle",
        type=quantity(units.seconds),
        metavar="S",
        help="left out after each retune (default: 50ms in a sweep, and 0 for a sender that retunes by itself)",
    )


def overrides_with_sweep(options: Namespace, sources: Sequence[str]) -> Overrides:
    sweep, dwell_s, settle_s = options.sweep, options.dwell, options.settle
    if sweep and options.freq is not None:
        raise InputError("give either --sweep or --freq")
    if sweep and not any(source.partition(":")[0].strip().lower() in TUNABLE_KINDS for source in sources):
        raise InputError(
            "--sweep needs a radio to tune: --source rtl_tcp:HOST:PORT or soapy:ARGS. "
            "A sender that retunes by itself needs no option"
        )
    if dwell_s is not None and not (sweep or any("sweep" in source.lower() for source in sources)):
        raise InputError("--dwell needs --sweep")
    if dwell_s is not None and dwell_s < SHORTEST_DWELL_S:
        raise InputError(f"--dwell must be {SHORTEST_DWELL_S * 1e3:g}ms or more")
    if settle_s is not None and settle_s > LONGEST_SETTLE_S:
        raise InputError(f"--settle is at most {LONGEST_SETTLE_S:g} s; for milliseconds, write {settle_s:g}ms")
    try:
        sweep_hz = units.band_hertz(*sweep) if sweep else None
    except InputError as error:
        raise InputError(f"--sweep: {error}") from None
    return replace(overrides(options), sweep_hz=sweep_hz, dwell_s=dwell_s, settle_s=settle_s)
