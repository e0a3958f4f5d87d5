"""Every built-in rule with one mechanical slip each, and an independent test of whether the slip matters."""

import ast
import copy
import inspect
import itertools
import sys
import textwrap
from contextlib import suppress

import numpy as np

import tinygraph as tg

SWAPS = {
    ast.Add: [ast.Sub, ast.Mult], ast.Sub: [ast.Add], ast.Mult: [ast.Div, ast.Add], ast.Div: [ast.Mult],
    ast.Pow: [ast.Mult], ast.MatMult: [ast.Mult], ast.Gt: [ast.Lt], ast.Eq: [ast.NotEq],
}  # fmt: skip
SHAPES = [(), (1,), (3,), (1, 3), (3, 1), (3, 3), (2, 3), (3, 2), (2, 3, 3)]


def mutants(op):
    """Pairs of a mutated line and a subclass of `op` that has it."""
    for rule in (f"backward_{name}" for name in op.input_names):
        tree = ast.parse(textwrap.dedent(inspect.getsource(getattr(op, rule))))
        sources = set()
        for position, node in enumerate(_body(tree)):
            for slip in _slips(node):
                mutated = copy.deepcopy(tree)
                sources.add(ast.unparse(_Replace(_body(mutated)[position], slip).visit(mutated)))
        for source in sorted(sources - {ast.unparse(tree)}):
            namespace = dict(vars(sys.modules[op.__module__]))
            exec(source, namespace)
            (line, *_) = (each for each in source.splitlines() if each not in ast.unparse(tree).splitlines())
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
    """Whether it differs anywhere on a grid from the rule that it came from. The checker has no say."""
    (op,) = mutant.__bases__
    (rule,) = (name for name in vars(mutant) if name.startswith("backward_"))
    rng = np.random.default_rng(0)
    for shapes in itertools.product(SHAPES, repeat=len(op.input_names)):
        with suppress(tg.ShapeError):
            inputs = list(map(tg.Input, op.input_names, shapes))
            right, wrong = op(*inputs), mutant(*inputs)
            for scale, digits in [(1, 9), (1, 9), (1, 0), (1e-6, 15)]:
                arrays = [
                    np.asarray(
                        np.clip(rng.normal(0, scale, shape).round(digits), *op.domain.get(name, (-9.0, 9.0))),
                        float,
                    )
                    for name, shape in zip(op.input_names, shapes, strict=True)
                ]
                out = np.asarray(right.forward(*arrays))
                arguments = [np.asarray(rng.normal(size=out.shape)), out, *arrays]
                if np.isfinite(out).all() and _differs(getattr(right, rule), getattr(wrong, rule), arguments):
                    return True
    return False


def _differs(right, wrong, arguments):
    expected = right(*arguments)
    try:
        actual = wrong(*arguments)
    except Exception:
        return True
    return np.shape(actual) != np.shape(expected) or not np.allclose(actual, expected, 1e-9, 1e-12)
