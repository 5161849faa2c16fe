"""The first paper's classifiers."""

REPEATS = {"acfict": 3, "hybrid1": 3, "hybrid2": 3, "cnn1": 1, "cnn2": 1, "cnn3": 1, "cwd-cnn3": 0}
"""The autocorrelations that each reads. ``acfict`` is the CNN3 hybrid."""
