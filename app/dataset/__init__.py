"""What a table means: its columns' kinds (kinds), their values (reading), its classes (labels), and
which rows may be tested on (splitting, leaks).
"""

from .loading import Dataset, load_dataset

__all__ = ["Dataset", "load_dataset"]
