"""Networks, their export to ONNX, and the runtimes that run them."""

import os

# ONNX Runtime reports to its makers unless this is set before it is imported.
os.environ.setdefault("ORT_DISABLE_TELEMETRY", "1")
