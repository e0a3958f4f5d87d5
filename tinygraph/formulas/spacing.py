"""When two factors may stand side by side with no mark between them, and how wide text is."""

import re
import unicodedata

from .expressions import Expr


def first_part(expr: Expr) -> Expr:
    """The part that a formula starts with."""
    starts_inside = expr.kind in ("power", "transpose", "inv", "matmul", "outer")
    return first_part(expr.args[0]) if starts_inside else expr


def is_letter(expr: Expr) -> bool:
    return expr.kind in ("name", "slot", "size") and expr.detail[0].isalpha() and width(expr.detail) == 1


def width(text: str) -> int:
    """How many columns it takes: the hat of X̂ takes none, and 重 takes two."""
    if text.isascii():
        return len(text)
    return sum(1 + (unicodedata.east_asian_width(c) in "WF") for c in text if not unicodedata.combining(c))


def is_juxtaposed(left: Expr, right: Expr) -> bool:
    if left.kind == "number":
        start = first_part(right)
        is_whole = left.detail.is_integer() and 1 < left.detail < 1e6
        return is_whole and (is_letter(start) or start.kind in ("add", "identity"))
    # Between matrices, P(1 − P) would read as a matrix product.
    is_complement = right.kind == "add" and right.args[0].kind == "number" and len(right.args) == 2
    return is_complement and right.args[1].args == (left,) and left.kind == "name" and len(left.shape) < 2


def is_plain_pair(left: Expr, right: Expr) -> bool:
    """Whether it is plain where one factor ends and the next starts, with nothing between them."""
    bracketed = ("add", "multiply", "divide", "negative", "gradient", "matmul", "outer")
    start = right
    while start.kind in ("transpose", "inv"):
        start = start.args[0]
    if left.kind in (*bracketed, "transpose", "inv"):
        if start.kind in ("name", "slot"):  # W2 and W_Q may follow at once, but not a word
            return bool(re.fullmatch(r".\u0302?\d*(_\w+)?", start.detail))
        return start.kind in bracketed
    return is_letter(left) and (is_letter(start) or start.kind in bracketed)
