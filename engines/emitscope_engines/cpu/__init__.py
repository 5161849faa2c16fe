"""Runs the networks on the CPU."""
