"""Busy bands in physical units, with their truth."""
