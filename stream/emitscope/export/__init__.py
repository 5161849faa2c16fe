"""Results and samples, written for other programs."""
