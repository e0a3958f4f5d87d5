"""Results as people read them: in the terminal (printing) and as pages (pages)."""
