"""The spectrum, occupancy and levels that a history keeps."""
