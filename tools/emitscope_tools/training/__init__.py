"""Trains the shipped networks on scenes simulated as it goes."""
