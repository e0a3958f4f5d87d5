"""Results as people read them: as text in the terminal, and as pages."""
