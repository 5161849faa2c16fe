"""The three finders: the survey (channels and bursts), the detector, and the fits."""
