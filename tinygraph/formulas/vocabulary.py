"""How each kind of formula is written, where that isn't its own name, and what a reader is told of it."""

from ..ops.selection import one_hot, place, sum_by_index
from ..ops.windows import fold, windows

RELATIONS = {
    "greater": ">", "greater_equal": "≥", "less": "<", "less_equal": "≤", "equal": "=", "not_equal": "≠",
    "logical_and": "∧", "logical_or": "∨",
}  # fmt: skip
MASKS = (*RELATIONS, "identity", "eye", "tri")
REDUCTIONS = ("sum", "max", "min")
NAMES = {
    "absolute": "abs", "maximum": "max", "minimum": "min", "logical_not": "not", "permute": "transpose",
    "concatenate": "concat", "one_hot": "onehot",
}  # fmt: skip

# A meaning that starts with a space follows an example.
MEANINGS = {
    "multiply": "a ⊙ b and p(1 − p) multiply element by element; AB and A @ B are matrix products",
    "power": "a power of an array is taken element by element",
    "greater": "[a > b] is 1 where that holds, and 0 elsewhere",
    "equal": "[a = b] is 1 where they are equal, and 0 elsewhere",
    "sum": "Σ with an axis below it sums along that axis only",
    "inv": " is the inverse of the matrix x",
    "identity": " is the identity matrix",
    "eye": "eye(n, m, k) is an n×m matrix with 1 on diagonal k, and 0 elsewhere",
    "tri": "tri(n) is 1 on and below the diagonal, and 0 above; tri(n, m, k) is n×m, with diagonal k",
    "arange": "arange(n) is 0, 1, 2 and so on below n",
    "cumsum": "cumsum(x) is the running sum along the axis below it",
    "ones": " is an array of that shape, full of 1",
    "expand_dims": " is x with a new axis, along which it is repeated as the shapes require",
    "permute": " has the axes of x in that order",
    **{each.__name__: str(each.__doc__) for each in (place, sum_by_index, one_hot, windows, fold)},
}
