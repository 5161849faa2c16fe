import logging
from argparse import ArgumentParser, Namespace

from emitscope.analysis.networks import Networks
from emitscope_engines.cache import cache_folder
from emitscope_engines.device import cuda_device
from emitscope_engines.tensorrt.plans import FOLDER
from emitscope_tools.cli.options import add_model_option

log = logging.getLogger(__name__)


def add_arguments(parser: ArgumentParser) -> None:
    add_model_option(parser)


def main(options: Namespace) -> None:
    device = cuda_device()
    Networks(device, options.model)
    print(f"Plans for {device.description} are ready in {cache_folder(FOLDER)}")
