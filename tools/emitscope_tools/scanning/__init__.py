"""What `emitscope scan` does around the analysis: its inputs, its outputs, and a cluster."""
