"""Fine-tunes a model on the user's annotated recordings."""
