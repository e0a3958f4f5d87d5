"""What a table means: which columns to learn from (columns), and which classes to tell apart (labels)."""

from .loading import Dataset, load_dataset

__all__ = ["Dataset", "load_dataset"]
