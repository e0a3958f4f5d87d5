"""What every layer uses, and what knows nothing of ops: arrays, text, files, and the links between nodes."""
