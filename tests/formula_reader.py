"""Works out printed formulas from their text alone, as a reader with the manual's notation would.

It reads both the text form and the board's, which diagrams and typeset formulas share.
"""

import re

import numpy as np

import tinygraph as tg
from tinygraph.formulas.notation import Text
from tinygraph.formulas.typeset import Board
from tinygraph.ops.selection import one_hot, place, sum_by_index


class Row(np.ndarray):
    """A transposed vector."""


class Value:
    def __init__(self, array):
        self.array = np.asanyarray(array, float)

    @property
    def T(self):
        return Value(self.array.view(Row) if self.array.ndim == 1 else self.array.T)

    def __getitem__(self, index):
        return Value(self.array[index])

    def __neg__(self):
        return Value(-self.array)

    def __matmul__(self, other):
        """Two things side by side."""
        a, b = np.asarray(self.array), np.asarray(other.array)
        if a.ndim and isinstance(other.array, Row):
            return Value(np.multiply.outer(a, b))
        if isinstance(self.array, Row) and b.ndim == 2:
            return Value((a @ b).view(Row))
        is_matrix_product = a.ndim and b.ndim and (isinstance(self.array, Row) or a.ndim + b.ndim > 2)
        return Value(a @ b) if is_matrix_product else self * other


for _name in ("add", "sub", "mul", "truediv", "pow", "gt", "eq"):
    _method = f"__{_name}__"
    setattr(Value, _method, lambda a, b, method=_method: Value(getattr(a.array, method)(b.array)))


class Prefix:
    """Σ and √ take what follows them, with its exponent, as `prefix ** x` does."""

    def __init__(self, function):
        self.function = function

    def __pow__(self, operand):
        return Value(self.function(operand.array))


def _softmax(x, axis=-1):
    return np.exp(x) / np.exp(x).sum(int(axis), keepdims=True)


FUNCTIONS = {
    "σ": lambda x: 1 / (1 + np.exp(-x)),
    "ReLU": lambda x: np.maximum(x, 0),
    "softmax": _softmax,
    "BCE": lambda p, y: -y * np.log(p) - (1 - y) * np.log(1 - p),
    "CE": lambda p, y: -(y * np.log(p)).sum(-1),
    "ones": lambda *sizes: np.ones([int(each) for each in sizes]),
    "reshape": lambda x, *sizes: x.reshape([int(each) for each in sizes]),
    "max": lambda x, *axes: x.max(axes or None),
    "exp": np.exp,
    "log": np.log,
    "tanh": np.tanh,
}
_PLAIN = str.maketrans("⁰¹²³⁴⁵⁶⁷⁸⁹⁻₀₁₂₃₄₅₆₇₈₉", "0123456789-0123456789")
_MARKS = {"⊙": "*", "·": "*", "−": "-", "^": "**", "ᵀ": ".T", "[": "(", "]": ")", "axis=": "", "=": "=="}
_BELOW = r"(?:[₀-₉][₀-₉,]*(?<!,)|_\{[^}]*\})"
_TOKEN = re.compile(
    rf"(?P<function>(?:(?:{'|'.join(FUNCTIONS)}|repeat){_BELOW}?|Σ{_BELOW})(?=\())|(?P<ones>𝟙{_BELOW}?)"
    r"|(?P<index>\[(?:None|:)[None:, ]*\])|axis=|(?P<name>(?:∂L/∂)?[A-Za-zπ][0-9₀-₉]*)"
    r"|(?P<number>[0-9.]+(?:e[-+][0-9]+)?)|(?P<power>[⁻⁰¹²³⁴-⁹]+)|\S"
)


def read(text, known):
    """The value of a formula, given those of its names, sizes and gradients, such as "∂L/∂z"."""
    pieces, after_operand = [], False
    for token in _TOKEN.finditer(text):
        kind, word = token.lastgroup, token[0]
        if after_operand and (kind in ("function", "name", "number", "ones") or word in "([Σ√"):
            pieces.append("@")
        after_operand = kind in ("name", "number", "power", "index", "ones") or word in ")]ᵀ"
        pieces.append(
            {
                "function": f"call({word!r}, known)",
                "ones": f"Value(np.ones(numbers_below({word!r}, known) or 1))",
                "name": f"Value(known[{word.translate(_PLAIN)!r}])",
                "number": f"Value({word})",
                "power": f"** Value({word.translate(_PLAIN)})",
            }.get(kind)
            or {"Σ": "Prefix(np.sum) **", "√": "Prefix(np.sqrt) **", **_MARKS}.get(word, word)
        )
    return np.asarray(eval(" ".join(pieces), globals() | {"known": {"π": np.pi} | known}).array)


def numbers_below(word, known):
    """The axes or the sizes in its subscript."""
    below = re.search(_BELOW, word)
    texts = re.split("[,×]", below[0].translate(_PLAIN).strip("_{}")) if below else []
    return tuple(int(read(text, known)) for text in texts if text != "()")


def call(word, known):
    name, below = re.sub(_BELOW, "", word), numbers_below(word, known)
    function = (
        FUNCTIONS | {"Σ": lambda x, *axes: x.sum(axes), "repeat": lambda x, *axes: np.expand_dims(x, axes)}
    )[name]
    return lambda *arguments: Value(function(*(each.array for each in arguments), *below))


def evaluate(expr, known):
    """A formula's value from its parts, for one with fixed sizes. `known` has its names and gradients."""
    if expr in known or expr.kind == "number":
        return np.asarray(known.get(expr, expr.detail), float)
    args, detail = [evaluate(each, known) for each in expr.args], expr.detail
    x = args[0] if args else None
    functions = {
        "call": lambda: getattr(detail.owner, detail.method)(*args, **dict(detail.keywords)),
        "add": lambda: sum(args),
        "ones": lambda: np.ones(expr.shape),
        "transpose": lambda: x.mT,
        "permute": lambda: x.transpose(detail),
        "index": lambda: x[eval(f"np.s_{detail}")],
        "place": lambda: place(x, expr.shape, eval(f"np.index_exp{detail}")),
        "take": lambda: x[args[1].astype(int)],
        "sum_by_index": lambda: sum_by_index(x, args[1].astype(int), expr.shape[0]),
        "one_hot": lambda: one_hot(x, *detail),
        "reshape": lambda: x.reshape(expr.shape),
        "concat": lambda: np.concatenate(args, *detail),
        "stack": lambda: np.stack(args, *detail),
        "inv": lambda: np.linalg.inv(x),
        "det": lambda: np.linalg.det(x),
        "cumsum": lambda: np.cumsum(x, *detail),
        "tri": lambda: np.tri(*map(int, args)),
    }
    if expr.kind in functions:
        return np.asarray(functions[expr.kind](), float)
    return np.asarray(getattr(np, expr.kind)(*args, *([detail] if detail else [])), float)


def assert_formulas_hold(trace):
    """Each gradient's formula, evaluated from its parts, has the engine's value."""
    derivation = tg.explain(trace, fold=False).derivation
    known = {}
    for step in derivation.steps:
        name = trace.graph.names[step.node]
        known |= {step.symbol: trace.values[name], step.gradient_symbol: trace.grads.get(name)}
    for step in (step for step in derivation.steps if step.gradient):
        expected = known[step.gradient_symbol]
        for formula in filter(None, [step.gradient, step.closed_form]):
            np.testing.assert_allclose(evaluate(formula, known), expected, 1e-8, 1e-10, strict=True)


def assert_every_line_holds(explanation, trace, titles=("Forward", "Backward", "Gradients")):
    for notation in (Text, Board):
        assert_every_line_holds_in(notation, explanation, trace, titles)


def assert_every_line_holds_in(notation, explanation, trace, titles):
    """Read each printed equation back. Those for one path of a shared node must add up to its gradient."""
    derivation, write = explanation.derivation, notation().write
    known = dict(trace.sizes)
    for step in derivation.steps:
        key = trace.graph.names[step.node]
        known |= {step.name: trace.values[key], f"∂L/∂{step.name}": trace.grads.get(key)}
    for title in titles:
        for line in (each for each in explanation.sections.get(title, ()) if each.right):
            if line.number and "Forward" not in titles:
                continue
            value = read(write(line.right), known)
            if line.left:
                left = Text().write(*line.left)
                expected = value if " (via " in left else known.setdefault(left, value)  # it may name a term
            np.testing.assert_allclose(
                value, expected, 1e-8, 1e-10, strict=True, err_msg=f"{left} = {write(line.right)}"
            )
