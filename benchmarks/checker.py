"""The proof of the gradient checker, beside its peers: `python benchmarks/checker.py [--seeds N]`.

The peers have no way to draw inputs, so they get the one that a person would typically try: standard normal
numbers in a small shape, with default settings, in float64. The exit status is 1 if tinygraph errs at all.
"""

import argparse
import math
import statistics
import sys
import time
import warnings
from pathlib import Path

import jax
import numpy as np
import torch
from jax.test_util import check_grads

import tinygraph as tg
from tinygraph.testing import GradientError, check_op
from tinygraph.testing.shapes import fitting_shapes

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from checker_cases import built_in_ops
from checker_cases.awkward import AWKWARD
from checker_cases.mutants import changes_the_result, mutants
from checker_cases.wrong import WRONG

jax.config.update("jax_enable_x64", True)


def typical_input(op, seed):
    """An op of that class and its arrays: about a dozen numbers each, of which none is out of its domain."""

    def build(shapes):
        return op(*map(tg.Input, op.input_names, shapes))

    def oddness(shapes):
        return sum(abs(math.prod(shape) - 12) + 10 * (1 in shape or len(shape) > 2) for shape in shapes)

    shapes = min(fitting_shapes(op, build, [], 0), key=oddness)
    rng, arrays = np.random.default_rng(seed), []
    for name, shape in zip(op.input_names, shapes, strict=True):
        low, high = op.domain.get(name, (-np.inf, np.inf))
        x, inside = rng.normal(size=shape), rng.uniform(max(low, -1), min(high, max(low, 0) + 1), shape)
        arrays.append(np.where((low < x) & (x < high), x, inside))
    node = build(shapes)
    if not np.isfinite(node.forward(*arrays)).all():  # such as a logarithm with no declared domain
        arrays = [abs(each) for each in arrays]
    return node, arrays


def numpy_passes(node, arrays):
    """The forward and the backward pass as functions of the inputs that have rules, and those inputs."""
    given = dict(zip(node.input_names, arrays, strict=True))
    names = [name for name in given if hasattr(node, f"backward_{name}")]

    def inputs(varying):
        return (given | dict(zip(names, map(np.array, varying), strict=True))).values()

    def forward(*varying):
        return np.array(node.forward(*inputs(varying)), float)

    def backward(varying, grad):
        arguments = np.array(grad), forward(*varying), *inputs(varying)
        return tuple(np.array(getattr(node, f"backward_{name}")(*arguments), float) for name in names)

    return forward, backward, [given[name] for name in names]


def with_torch(forward, backward, arrays):
    class Function(torch.autograd.Function):
        @staticmethod
        def forward(context, *tensors):
            context.arrays = [each.detach().numpy().copy() for each in tensors]
            return torch.tensor(forward(*context.arrays))

        @staticmethod
        def backward(context, grad):
            return tuple(map(torch.tensor, backward(context.arrays, grad.numpy())))

    torch.autograd.gradcheck(Function.apply, [torch.tensor(each, requires_grad=True) for each in arrays])


def with_jax(forward, backward, arrays):
    function = jax.custom_vjp(lambda *varying: forward(*varying))
    function.defvjp(lambda *varying: (forward(*varying), varying), backward)
    check_grads(function, arrays, order=1, modes=["rev"])


def alarms(op, seed):
    """Whether tinygraph, PyTorch and JAX each fail the op, and how long tinygraph took."""
    start, raised = time.process_time(), []
    try:
        check_op(op, seed=seed)
        raised.append(False)
    except GradientError:
        raised.append(True)
    seconds = time.process_time() - start
    passes = numpy_passes(*typical_input(op, seed))
    for peer in (with_torch, with_jax):
        try:
            peer(*passes)
            raised.append(False)
        except Exception:
            raised.append(True)
    return raised, seconds


def row(title, ops, seeds, should_fail):
    """Print one line of the table, and return what tinygraph got wrong."""
    runs = [(f"{name}, seed {seed}", *alarms(op, seed)) for name, op in ops for seed in seeds]
    counts = " | ".join(map(str, np.sum([raised for _, raised, _ in runs], axis=0)))
    times = [seconds for *_, seconds in runs]
    print(
        f"| {title} | {len(runs)} | {counts} | {statistics.median(times):.2f} | {max(times):.2f} |",
        flush=True,
    )
    return [name for name, raised, _ in runs if raised[0] != should_fail]


def jobs():
    """The peers are for scale only: they try one input, where check_op tries over a hundred."""
    for op in (tg.Sigmoid, tg.MatMul, tg.Softmax):
        passes = numpy_passes(*typical_input(op, 0))
        peers = {
            "(PyTorch gradcheck, one input)": lambda passes=passes: with_torch(*passes),
            "(JAX check_grads, one input)": lambda passes=passes: with_jax(*passes),
        }
        yield f"check_op({op.__name__})", lambda op=op: check_op(op), peers


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seeds", type=int, default=20)
    seeds = range(parser.parse_args().seeds)
    warnings.simplefilter("ignore")
    mutated = [each for op in built_in_ops() for each in mutants(op) if changes_the_result(each[1])]
    planted, right = ([(op.__name__, op) for op in ops] for ops in (WRONG, AWKWARD + built_in_ops()))
    print("| Alarms raised | Runs | tinygraph | gradcheck | check_grads | Median CPU s | Longest |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    errors = [
        *row(f"{len(mutated)} mutants of the built-in rules (all should fail)", mutated, [0], True),
        *row(f"{len(planted)} planted mistakes (all should fail)", planted, seeds[:3], True),
        *row(f"{len(right)} right ops (none should fail)", right, seeds, False),
    ]
    sys.exit("\n".join(["tinygraph was wrong on:", *errors]) if errors else 0)
