"""Runs a network on an NVIDIA GPU in FP16, through `tensorrt` or `tensorrt_rtx`."""
