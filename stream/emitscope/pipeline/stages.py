"""Builds the stages, and runs all of them or one of them in this process."""

import queue
import threading
import uuid
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from emitscope.analysis.analyzer import Analyzer, Preprocessor
from emitscope.analysis.model import ModelChoice
from emitscope.monitor.config import Config, read_config
from emitscope.monitor.history.corrected import corrected_labels
from emitscope.monitor.monitor import Monitor
from emitscope.pipeline.infer import Inference
from emitscope.pipeline.ingest import Ingest
from emitscope.pipeline.ledger import STAGES, Ledger
from emitscope.pipeline.links import LinkIn, LinkOut
from emitscope.pipeline.loop import POLL_S, Inbox, Outbox, Stage, Work
from emitscope.pipeline.preprocess import Preprocessing
from emitscope.pipeline.publish import Publisher
from emitscope.protocol import wire
from emitscope.protocol.access import Access
from emitscope.sources.source import Source
from emitscope_engines.device import CPU, choose_device


@dataclass(frozen=True)
class Settings:
    sources: Sequence[Callable[[], Source]] = ()
    """Opened last, so that nothing is received before it can be analysed."""
    publish: str = wire.OUTPUT_ENDPOINT
    inputs: dict[str, str] = field(default_factory=dict)
    """Where each stage after ingest listens; by default, within this process."""
    lossless: bool = False
    device: str = "auto"
    model: ModelChoice = None
    access: Access = field(default_factory=Access)
    config: Path | None = None
    history: Path | None = None
    """None keeps it in memory."""


class Pipeline:
    """Everything that can fail at the start does so on construction."""

    def __init__(
        self, settings: Settings, ledger: Ledger, stages: Sequence[str] = STAGES, analyzer: Analyzer | None = None
    ) -> None:
        """``analyzer`` stands in for the one that the settings describe."""
        self._stop = threading.Event()
        self._ingest: Ingest | None = None
        if "infer" in stages and not analyzer:
            analyzer = Analyzer(choose_device(settings.device), settings.model)
        if analyzer:
            preprocessor = analyzer.preprocessor
        else:
            preprocessor = Preprocessor(choose_device(settings.device) if "preprocess" in stages else CPU)
        labels = analyzer.namer.labels if analyzer else ()
        corrected = corrected_labels(settings.history) if labels and settings.config and settings.history else []
        config = read_config(settings.config, labels, corrected) if settings.config else Config()
        work: dict[str, Work] = {"infer": Inference(analyzer, config.needs_samples)} if analyzer else {}
        if "preprocess" in stages:
            work["preprocess"] = Preprocessing(preprocessor)
        room_tiles = max(preprocessor.lead_tiles, 1)
        private = f"inproc://{uuid.uuid4()}"
        inputs = {name: settings.inputs.get(name, f"{private}-{name}") for name in STAGES}
        self._stages = []
        for name in sorted(stages, key=STAGES.index, reverse=True):
            outbox: Outbox
            inbox: Inbox
            if name == "publish":
                outbox = work[name] = Publisher(
                    settings.publish, ledger, Monitor(config, settings.history), settings.access
                )
            else:
                outbox = LinkOut(inputs[STAGES[STAGES.index(name) + 1]], settings.access)
            if name == "ingest":
                sources = [open_source() for open_source in settings.sources]
                inbox = self._ingest = Ingest(sources, ledger, self._stop, settings.lossless, preprocessor)
            else:
                inbox = LinkIn(inputs[name], settings.access, room_tiles)
            alone = len(stages) < len(STAGES)
            counters = ledger.stage(name)
            self._stages.append(Stage(name, inbox, work.get(name) or Work(), outbox, counters, self._stop, alone))

    def stop(self) -> None:
        """Stop reading; `run` returns once all that was read is published. Safe in a signal handler."""
        self._stop.set()

    def run(self, beat: Callable[[], None]) -> bool:
        """Until stopped, or every source has ended; False if one ended in an error. Calls ``beat`` every `POLL_S`."""
        outcomes: queue.Queue[BaseException | None] = queue.Queue()

        def run_stage(stage: Stage) -> None:
            try:
                stage.run()
                outcomes.put(None)
            except BaseException as error:
                outcomes.put(error)

        for stage in self._stages:
            threading.Thread(target=run_stage, args=[stage], name=stage.name, daemon=True).start()
        running = len(self._stages)
        while running:
            beat()
            for stage in self._stages:
                stage.counters.cpu_ns = stage.work.cpu_ns()
            with suppress(queue.Empty):
                if error := outcomes.get(timeout=POLL_S):
                    raise error
                running -= 1
        return not (self._ingest and self._ingest.failed)
