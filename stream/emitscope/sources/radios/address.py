"""What follows a receiver's kind: ``PLACE,option=value,…``."""

import logging
import math
import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from emitscope.protocol.wire import MAX_STREAM_NAME, stream_name
from emitscope.samples import InputError, Tuning
from emitscope.sources.source import Overrides
from emitscope.units import band_hertz, centre_hertz, rate_hertz

UNCHECKED_HINT = "if it can do so all the same, add ,follow=no"

log = logging.getLogger(__name__)


@dataclass
class Address:
    kind: str
    place: str
    options: Mapping[str, str]
    given: Overrides
    """The source's own options, or else the command's."""
    _contradicted: set[str] = field(default_factory=set)

    def __str__(self) -> str:
        return f"{self.kind}:{self.place}"

    @property
    def follows(self) -> bool:
        """Whether what the receiver says of itself outranks what the user gave."""
        return self.options.get("follow", "yes").lower() == "yes"

    def stream(self, part: str = "") -> str:
        """``part`` tells one sender's streams apart."""
        name = self.options.get("stream") or f"{self.kind}-{self.place.split('://')[-1]}"
        ending = f"-{part[: MAX_STREAM_NAME // 2]}" if part else ""
        return name[: MAX_STREAM_NAME - len(ending)] + ending

    def host_and_port(self) -> tuple[str, int]:
        match = re.fullmatch(r"(?:(?:tcp|udp)://)?(?:\[([\w:.%]+)\]|([\w.-]+)):(\d{1,5})", self.place, re.A | re.I)
        if not match or not 0 < int(match[3]) < 2**16:
            raise InputError(f"{self}: the address must be HOST:PORT, such as 127.0.0.1:5000 or [::1]:5000")
        return match[1] or match[2], int(match[3])

    def number(self, option: str) -> float | None:
        if option not in self.options:
            return None
        try:
            if math.isfinite(value := float(self.options[option])):
                return value
        except ValueError:
            pass
        raise InputError(f"{self}: {option} must be a number, not {self.options[option]!r}")

    def require_tunable(self, centres_hz: Iterable[float], ranges_hz: Sequence[tuple[float, float]], who: str) -> None:
        """Asked for anything else, a radio may go on where it was and say nothing."""
        for centre_hz in centres_hz if ranges_hz and self.follows else ():
            if not any(low <= centre_hz <= high for low, high in ranges_hz):
                reach = " and ".join(f"{low / 1e6:g} to {high / 1e6:g}" for low, high in ranges_hz)
                raise InputError(
                    f"{self}: {who} tunes from {reach} MHz, not to {centre_hz / 1e6:.10g} MHz; {UNCHECKED_HINT}"
                )

    def chosen(self, option: str, stated: float) -> float:
        """The ``rate`` or ``freq`` to use, now that the receiver has stated one."""
        given = self.given.sample_rate if option == "rate" else self.given.center_frequency
        if given is not None and not self.follows:
            return given
        if given is not None and not math.isclose(given, stated, rel_tol=1e-6) and option not in self._contradicted:
            self._contradicted.add(option)
            log.warning(
                "%s states a %s of %.10g, which replaces %.10g; ,follow=no prevents this", self, option, stated, given
            )
        return stated


def parse_address(kind: str, text: str, overrides: Overrides, own: Collection[str], *, pairs: bool = False) -> Address:
    """``own`` are the kind's options beyond the common ones. With ``pairs``, any other pair is part of the place."""
    known, place, options = ["stream", "rate", "freq", *own], list[str](), dict[str, str]()
    for item in filter(None, map(str.strip, text.split(","))):
        name, equals, value = map(str.strip, item.partition("="))
        if equals and name.lower() in known:
            options[name.lower()] = value
        elif pairs or not place:
            place.append(item)
        else:
            raise InputError(f"{kind}: unknown option {item!r}; there are {', '.join(f'{name}=' for name in known)}")
    try:
        rate = rate_hertz(options["rate"]) if "rate" in options else overrides.sample_rate
        centre = centre_hertz(options["freq"]) if "freq" in options else overrides.center_frequency
        Tuning.checked(1 if rate is None else rate, centre or 0)
        if options.get("follow", "yes").lower() not in ("yes", "no"):
            raise InputError(f"follow must be yes or no, not {options['follow']!r}")
        given = replace(overrides, sample_rate=rate, center_frequency=centre, sweep_hz=_sweep_hz(options, overrides))
        address = Address(kind, ",".join(place), options, replace(given, format=options.get("format", given.format)))
        stream_name(options.get("stream", address.stream()))
    except InputError as error:
        raise InputError(f"{kind}:{text}: {error}") from None
    return address


def _sweep_hz(options: Mapping[str, str], overrides: Overrides) -> tuple[float, float] | None:
    """A source with a frequency of its own stays there."""
    if "sweep" not in options:
        return None if "freq" in options else overrides.sweep_hz
    if "freq" in options:
        raise InputError("give either sweep= or freq=")
    return band_hertz(options["sweep"])
