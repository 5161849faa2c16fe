"""The kinds of source, by the name that ``--source KIND:ADDRESS`` gives them."""

from collections.abc import Callable, Mapping
from functools import partial

from emitscope.samples import InputError
from emitscope.sources.files import replay_file
from emitscope.sources.push import PushSource
from emitscope.sources.radios.difi import open_difi
from emitscope.sources.radios.gnuradio import open_gnuradio
from emitscope.sources.radios.rtl_tcp import open_rtl_tcp
from emitscope.sources.radios.soapy import open_soapy
from emitscope.sources.radios.sweep import Sweep
from emitscope.sources.retunes import FollowingRetunes
from emitscope.sources.source import Overrides, Source

Opener = Callable[[str, Overrides], Source]
KINDS: Mapping[str, Opener] = {
    "push": lambda address, _: PushSource(address),
    "gnuradio": open_gnuradio,
    "gnuradio-push": partial(open_gnuradio, push=True),
    "difi": open_difi,
    "rtl_tcp": open_rtl_tcp,
    "soapy": open_soapy,
    "file": replay_file,
}


def open_source(text: str, overrides: Overrides, kinds: Mapping[str, Opener] = KINDS) -> Source:
    kind, _, address = text.partition(":")
    kind = kind.strip().lower()
    if kind not in kinds or not address:
        raise InputError(f"a source is KIND:ADDRESS, where KIND is one of {', '.join(kinds)}; got {text!r}")
    source = kinds[kind](address, overrides)
    return source if isinstance(source, Sweep) else FollowingRetunes(source, overrides.settle_s or 0.0)
