"""Measures an emission once, from its own decimated samples and its bursts' times."""
