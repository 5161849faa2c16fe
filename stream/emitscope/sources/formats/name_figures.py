"""The rates and frequencies in a name that a person chose. As for rtl_433, a bare k is a rate and a bare M a centre."""

import re

from emitscope.units import hertz

AMATEUR_BANDS_M = {1.25, 2, 4, 6, 10, 12, 15, 17, 20, 30, 40, 60, 80, 160, 630, 2200}
BROADCAST_BANDS_M = {11, 13, 16, 19, 22, 25, 31, 41, 49, 60, 75, 90, 120}
GENERATIONS = range(2, 7)
ISM_MHZ = ("315", "345", "433", "434", "868", "915")
LOWEST_RADIO_HZ = 9000

_FIGURE = re.compile(
    r"(?<![a-z0-9])(?<!\d[.,])(?<!\de[-+])(?:(?P<before>\d+)(?P<joint>[-_]))?"
    r"(?P<number>\d+(?:[.,p]\d+)?(?:e[-+]?\d\d?)?) ?(?P<prefix>[kmg]?)(?P<unit>hz|sps|)(?![a-z0-9])(?<=[a-z])",
    re.I | re.A,
)
_THOUSANDS = re.compile(r"(?<![a-z0-9])[1-9]\d{0,2}([_,])\d{3}(?:\1\d{3})+(?=hz|sps)", re.I | re.A)
_FREQUENCY_WORD = re.compile(r"\d ?(?:[kmg]?hz|[mg])(?![a-z0-9])", re.I)
_RATE_FOLLOWS = re.compile(r"[-_ ]\d+(?:\.\d+)?k(?![a-z0-9])", re.I)


def figures_in(name: str) -> tuple[set[float], set[float], list[str]]:
    """The rates, the centres, and the words that may be either or something else."""
    rates, centres, bands, doubts = set[float](), set[float](), set[float](), list[str]()
    name = _THOUSANDS.sub(lambda match: match[0].replace(match[1], ""), name)
    for match in _FIGURE.finditer(name):
        prefix, unit = match["prefix"].lower(), match["unit"].lower()
        number = _number(match)
        if number is None or (not unit and _is_another_quantity(number, match)):
            doubts.append(match[0] if number is None else match["number"] + match["prefix"])
        elif unit == "sps" or (prefix, unit) == ("k", ""):
            rates.add(hertz(number + prefix))
        elif (prefix, unit) == ("g", ""):
            bands.add(hertz(number + prefix))
        elif unit and hertz(number + prefix) < LOWEST_RADIO_HZ and len(_FREQUENCY_WORD.findall(name)) == 1:
            doubts.append(match[0])  # a test tone's
        else:
            centres.add(hertz(number + prefix))
    return rates, centres or bands, doubts  # 2.4G beside 2437M names the band


def _number(match: re.Match[str]) -> str | None:
    """With the digits before it, where the joint is a decimal point as in 433_92M. None where it may be."""
    before, number, suffix = match["before"], match["number"].lower(), (match["prefix"] + match["unit"]).lower()
    if not before or not number.isdigit() or suffix in ("k", "hz", "sps", "ksps") or _is_counter(match):
        return re.sub("[,p]", ".", number)
    decimal = f"{before}.{number}" if match["joint"] == "_" else None
    if number.startswith("0") or suffix.startswith("g"):
        return decimal
    if suffix.endswith("sps"):
        return number if len(before) > 2 else None
    if suffix == "khz":
        return decimal if len(before) > 2 >= len(number) else number
    if number in ISM_MHZ or len(before) < 3 < len(number):
        return number
    return decimal if len(before) > 2 or (len(before), len(number)) == (2, 1) else None


def _is_counter(match: re.Match[str]) -> bool:
    """Whether the digits before the figure are a serial number, a date or a time."""
    before = match["before"]
    ends_a_time = len(before) == 2 and re.search(r"(?<!\d)\d\d[-_:.]$", match.string[: match.start()])
    return bool(len(before) > 4 or before.startswith("0") or re.fullmatch(r"(19|20)\d\d", before) or ends_a_time)


def _is_another_quantity(number: str, match: re.Match[str]) -> bool:
    """Such as 5G, the 40m band, or a range of 100m."""
    if match["prefix"] in "gG":
        return number.isdigit() and int(number) in GENERATIONS
    if match["prefix"] in "kK":
        return False
    as_rtl_433_writes = _RATE_FOLLOWS.match(match.string, match.end())
    if float(number) in AMATEUR_BANDS_M | BROADCAST_BANDS_M and (number.isdigit() or number == "1.25"):
        return not (as_rtl_433_writes and match["prefix"] == "M")
    return match["prefix"] == "m" and number.isdigit() and number not in ISM_MHZ and not as_rtl_433_writes
