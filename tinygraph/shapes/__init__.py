"""Shapes, and what an op declares about its inputs.

sizes                Named sizes such as "n", and their arithmetic.
fitting, indexing    How shapes fit together: broadcasting, products, reshapes and slices.
signatures           "(n,k),(k)->(n)".
declarations         All that an op's class says about itself, such as what an input may hold.
"""

from .declarations import Domain, Indices
from .fitting import Shape, ShapeError, as_shape, axes_of, bind_sizes, broadcast, format_shape, unbroadcast
from .sizes import NamedSize, Size, Sizes, as_size, evaluate, evaluate_all, names_in

__all__ = [
    "Domain", "Indices", "NamedSize", "Shape", "ShapeError", "Size", "Sizes", "as_shape", "as_size",
    "axes_of", "bind_sizes", "broadcast", "evaluate", "evaluate_all", "format_shape", "names_in",
    "unbroadcast",
]  # fmt: skip
