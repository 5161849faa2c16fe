"""The signals that the tasks are scored on. Training and the simulator may not import them."""
