import logging
from argparse import ArgumentParser, Namespace
from contextlib import suppress
from pathlib import Path

from emitscope.export.outputs import register, require_replaceable
from emitscope.protocol import wire
from emitscope.protocol.client import Sender
from emitscope.samples import InputError, sample_format
from emitscope.sigmf.metadata import pair_paths
from emitscope.sources.source import Replay, replay_chunk_samples
from emitscope_tools.cli import keys
from emitscope_tools.cli.options import add_force_option, add_sample_options, at_least
from emitscope_tools.playback.catalogue import SCENE_HELP, named_scene
from emitscope_tools.playback.output import scene_chunks, scene_tuning, write_sigmf

MAX_SNR_DB = 100

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("scene", nargs="?", default="demo", help=f"{SCENE_HELP} (default: demo)")
    target = parser.add_mutually_exclusive_group(required=True)
    target.add_argument(
        "--sigmf", type=Path, metavar="OUT", help="write OUT.sigmf-data, and the truth in OUT.sigmf-meta"
    )
    target.add_argument(
        "--push",
        nargs="?",
        const=wire.INPUT_ENDPOINT,
        metavar="ENDPOINT",
        help="send in real time (default: %(const)s)",
    )
    length = parser.add_mutually_exclusive_group()
    length.add_argument(
        "--seconds", type=at_least(0.0), metavar="S", help="(default: the scene once; --push, for ever)"
    )
    length.add_argument("--samples", type=at_least(1), metavar="N", help="the length, in place of --seconds")
    add_sample_options(parser)
    parser.set_defaults(format="cf32_le")
    parser.add_argument("--snr", type=float, metavar="DB", help="every emitter's SNR")
    parser.add_argument("--seed", type=at_least(0), default=0, help="the same seed gives the same samples")
    parser.add_argument("--stream", help="the pushed stream's name (default: the scene's)")
    add_force_option(parser)
    keys.add_client_options(parser)


def main(options: Namespace) -> None:
    kind = sample_format(options.format)
    tuning = scene_tuning(options.scene, kind.real, options.rate, options.freq)
    if options.snr is not None and not abs(options.snr) <= MAX_SNR_DB:
        raise InputError(f"--snr must be within ±{MAX_SNR_DB} dB")
    total = options.samples if options.seconds is None else max(round(options.seconds * tuning.sample_rate), 1)
    # A live demo keeps its own pace, however long it runs.
    length = None if options.push and options.scene == "demo" else total
    scene = named_scene(options.scene, length, options.seed, kind.real, options.snr)
    if options.sigmf:
        description = f"Simulated scene {options.scene}, seed {options.seed}"
        require_replaceable(*(pair := pair_paths(options.sigmf)), force=options.force)
        log.info("wrote %s", write_sigmf(scene, options.sigmf, tuning, kind, total or scene.length, description))
        register(*pair)
        return
    stream = options.stream or options.scene
    replay = Replay(scene_chunks(scene, stream, tuning, replay_chunk_samples(tuning.sample_rate), total))
    sender = Sender(
        options.push,
        stream=stream,
        sample_rate=tuning.sample_rate,
        center_frequency=tuning.center_frequency,
        format=kind.name,
        **keys.client_keys(options),
    )
    log.info("pushing stream %s to %s", stream, options.push)
    with sender, suppress(EOFError, KeyboardInterrupt):
        while True:
            if chunk := replay.receive(1.0):
                sender.send(chunk.samples)
