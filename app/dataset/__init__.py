"""What a table means: its columns' kinds, their values, its labels, and which rows may be tested on."""

from .loading import Dataset, load_dataset

__all__ = ["Dataset", "load_dataset"]
