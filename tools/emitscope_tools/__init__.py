"""The command line, simulator, training, evaluation and benchmark."""
