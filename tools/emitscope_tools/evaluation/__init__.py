"""Scores a model on the benchmark tasks, with seeds that training never uses, and on annotated recordings."""

EVALUATION_STREAM = 2
"""The first word of every evaluation seed."""
