"""The endings of a SigMF pair."""

META, DATA = ".sigmf-meta", ".sigmf-data"
