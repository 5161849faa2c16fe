"""Seeded signals with exact ground truth. Time is in samples, frequency in cycles per sample."""
