"""Plays a file through a real GNU Radio sink, with tags, once a line comes on standard input."""

import json
import sys

import numpy as np
import pmt
from gnuradio import blocks, gr, zeromq

path, address, settings = sys.argv[1], sys.argv[2], json.loads(sys.argv[3])
length, tags = settings.get("vector_length", 1), []
for item, key, value in settings["tags"]:
    if key == "rx_time":
        value = pmt.make_tuple(pmt.from_uint64(value[0]), pmt.from_double(value[1]))
    else:
        value = pmt.to_pmt(value)
    tags.append(
        gr.python_to_tag({"offset": item // length, "key": pmt.intern(key), "value": value, "srcid": pmt.PMT_F})
    )
common = gr.sizeof_gr_complex, length, address, 100, settings["pass_tags"]
sink = zeromq.push_sink(*common) if settings["push"] else zeromq.pub_sink(*common, key=settings.get("key", ""))
graph = gr.top_block()
graph.connect(blocks.vector_source_c(np.fromfile(path, np.complex64).tolist(), False, length, tags), sink)
sys.stdin.readline()
graph.run(8192 // length)
sys.stdin.read()
