#!/usr/bin/python3
"""A GNU Radio flowgraph that feeds Emitscope. Run it with the Python that GNU Radio was installed for.

    examples/gnuradio_flowgraph.py &
    emitscope run --source gnuradio:tcp://127.0.0.1:5000 --rate 1M --freq 433.92M

A swept carrier in noise stands in for a radio: put your own source block in place of `swept_carrier`.
"""

import argparse
import math
import signal

import pmt
from gnuradio import analog, blocks, gr, zeromq

TAGS_PER_SECOND = 4


def swept_carrier(graph, rate):
    """From 0.1 to 0.18 of the sample rate, every 30,000 samples."""
    ramp = analog.sig_source_f(1, analog.GR_SAW_WAVE, 1 / 30_000, 0.08, 0.1)
    total, throttle = blocks.add_cc(), blocks.throttle(gr.sizeof_gr_complex, rate)
    graph.connect(ramp, analog.frequency_modulator_fc(2 * math.pi), (total, 0))
    graph.connect(analog.noise_source_c(analog.GR_GAUSSIAN, 1.0, 1), (total, 1))
    graph.connect(total, throttle)
    return throttle


def with_tuning_tags(graph, source, rate, centre):
    """A radio's block tags its tuning only when that changes. Repeating it serves whoever connects later."""
    total = blocks.add_cc()
    graph.connect(source, (total, 0))
    for port, (key, value) in enumerate({"rx_rate": rate, "rx_freq": centre}.items(), 1):
        period = math.ceil(rate / TAGS_PER_SECOND)
        strobe = blocks.tags_strobe(gr.sizeof_gr_complex, pmt.from_double(value), period, pmt.intern(key))
        graph.connect(strobe, (total, port))  # it gives zeros
    return total


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--address", default="tcp://127.0.0.1:5000")
    parser.add_argument("--rate", type=float, default=1e6)
    parser.add_argument("--freq", type=float, default=433.92e6)
    options = parser.parse_args()

    graph = gr.top_block()
    samples = with_tuning_tags(graph, swept_carrier(graph, options.rate), options.rate, options.freq)
    graph.connect(samples, zeromq.pub_sink(gr.sizeof_gr_complex, 1, options.address, pass_tags=True))
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    graph.run()


if __name__ == "__main__":
    main()
