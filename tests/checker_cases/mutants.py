"""Every built-in rule with one mechanical slip each, and an independent test of whether the slip matters."""

import ast
import copy
import inspect
import sys
import textwrap
from functools import cache
from random import Random

import numpy as np

from tinygraph.testing import search, strategies

SWAPS = {
    ast.Add: [ast.Sub, ast.Mult], ast.Sub: [ast.Add], ast.Mult: [ast.Div, ast.Add], ast.Div: [ast.Mult],
    ast.Pow: [ast.Mult], ast.MatMult: [ast.Mult], ast.Gt: [ast.Lt], ast.Eq: [ast.NotEq],
}  # fmt: skip


def mutants(op):
    """Pairs of a mutated line and a subclass of `op` that has it."""
    for rule in (f"backward_{name}" for name in op.input_names if hasattr(op, f"backward_{name}")):
        tree = ast.parse(textwrap.dedent(inspect.getsource(getattr(op, rule))))
        sources = set()
        for position, node in enumerate(_body(tree)):
            for slip in _slips(node):
                mutated = copy.deepcopy(tree)
                sources.add(ast.unparse(_Replace(_body(mutated)[position], slip).visit(mutated)))
        for source in sorted(sources - {ast.unparse(tree)}):
            namespace = dict(vars(sys.modules[op.__module__]))
            exec(source, namespace)
            pairs = zip(source.splitlines(), ast.unparse(tree).splitlines(), strict=False)
            line = next(new for new, old in pairs if new != old)
            yield f"{op.__name__}.{rule}: {line.strip()}", type(op.__name__, (op,), {rule: namespace[rule]})


def _body(tree):
    return [node for statement in tree.body[0].body for node in ast.walk(statement)]


def _slips(node):
    text = ast.unparse(node)
    match node:
        case ast.Return(value):
            forms = ["-({})", "({}) * 1.0001", "({}).T", "abs({})"]
            yield from (ast.Return(_parse(form.format(ast.unparse(value)))) for form in forms)
        case ast.BinOp(left, operator, right):
            yield from (ast.BinOp(left, other(), right) for other in SWAPS.get(type(operator), [ast.Mult]))
            yield from (left, right, ast.BinOp(right, operator, left))
        case ast.Compare(left, [operator], right):
            yield from (ast.Compare(left, [other()], right) for other in SWAPS.get(type(operator), [ast.Eq]))
        case (
            ast.UnaryOp(ast.USub(), inner)
            | ast.Attribute(inner, "T")
            | ast.Call(ast.Name("unbroadcast"), [inner, _])
        ):
            yield inner
        case ast.Constant(bool(value)):
            yield ast.Constant(not value)
        case ast.Constant(int(value) | float(value)):
            yield from (ast.Constant(value + 1), ast.Constant(value + 1e-4))
        case ast.Name("grad", ast.Load()):
            yield from map(_parse, ["np.ones_like(grad)", "grad.T", "abs(grad)"])
        case ast.Name("a" | "b" | "x" | "p" | "y" | "z" | "out", ast.Load()):
            yield from map(_parse, [f"{text}.T", {"a": "b", "b": "a", "x": "out"}.get(text, f"-{text}")])


def _parse(text):
    return ast.parse(text, mode="eval").body


class _Replace(ast.NodeTransformer):
    def __init__(self, old, new):
        self.old, self.new = old, new

    def visit(self, node):
        return self.new if node is self.old else self.generic_visit(node)


@np.errstate(all="ignore")
def changes_the_result(mutant):
    """Whether it differs from the rule that it came from. No finite differences are involved."""
    (op,) = mutant.__bases__
    (rule,) = (name for name in vars(mutant) if name.startswith("backward_"))
    for example in _grid(op):
        wrong = copy.copy(example.op)
        wrong.__class__ = mutant
        out = np.asarray(example.op.forward(*example.inputs))
        arguments = [example.upstream, out, *example.inputs]
        if np.isfinite(out).all() and _differs(getattr(example.op, rule), getattr(wrong, rule), arguments):
            return True
    return False


@cache
def _grid(op):
    """Examples with moderate numbers, on which the two rules are compared directly."""
    strategy, random = strategies.examples(op), Random(12345)
    examples = [example for example, _ in search.draws(strategy, random, 60)]
    return [each for each in examples if all(abs(x).max() < 10 for x in each.inputs)]


def _differs(right, wrong, arguments):
    expected = right(*arguments)
    try:
        actual = wrong(*arguments)
    except Exception:
        return True
    if isinstance(expected, list):
        if len(actual) != len(expected):
            return True
        return any(_numbers_differ(*pair) for pair in zip(actual, expected, strict=True))
    return _numbers_differ(actual, expected)


def _numbers_differ(actual, expected):
    is_finite = np.isfinite(expected).all()
    return np.shape(actual) != np.shape(expected) or (
        is_finite and not np.allclose(actual, expected, 1e-5, 1e-9)
    )
