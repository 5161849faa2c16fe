"""The kinds of source, by the name that ``--source KIND:ADDRESS`` gives them."""

from collections.abc import Callable, Mapping

from emitscope.samples import InputError
from emitscope.sources.files import replay_file
from emitscope.sources.push import PushSource
from emitscope.sources.source import Overrides, Source

Opener = Callable[[str, Overrides], Source]
KINDS: Mapping[str, Opener] = {"push": lambda address, _: PushSource(address), "file": replay_file}


def open_source(text: str, overrides: Overrides, kinds: Mapping[str, Opener] = KINDS) -> Source:
    kind, _, address = text.partition(":")
    if kind not in kinds or not address:
        raise InputError(f"a source is KIND:ADDRESS, where KIND is one of {', '.join(kinds)}; got {text!r}")
    return kinds[kind](address, overrides)
