"""A graph as NumPy source that stands alone.

listing has a line for each call that the engine makes. translation turns the call into a formula, which
python writes, or else into a function: one from standalone for a loss, or by copying for a user's rule.
"""

from .listing import numpy_source

__all__ = ["numpy_source"]
