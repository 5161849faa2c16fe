"""Networks, their export to ONNX, and the runtimes that run them."""
