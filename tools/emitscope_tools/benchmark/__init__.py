"""Measures the real pipeline, through its sockets, from another process."""
