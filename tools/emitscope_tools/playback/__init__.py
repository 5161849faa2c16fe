"""Named scenes, played as a live stream or written as a recording."""
