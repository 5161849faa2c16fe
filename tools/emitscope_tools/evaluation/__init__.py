"""Scores a model on the benchmark tasks, with seeds that training never uses."""
