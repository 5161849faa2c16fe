"""Sorts a stream's emissions into emitters."""
