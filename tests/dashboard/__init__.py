"""A package, so that its tests share one browser and one pipeline, which end with the last of them."""
