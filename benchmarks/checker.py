"""The proof of the gradient checker, beside its peers: `python benchmarks/checker.py [PART...] [--seeds N]`.

The peers have no way to draw inputs, so they get the one that a person would typically try: ordinary numbers
in a small shape, with default options, in float64. The exit status is 1 if tinygraph gives a wrong verdict.
"""

import argparse
import math
import statistics
import sys
import time
import warnings
from contextlib import ExitStack
from pathlib import Path
from random import Random
from unittest.mock import patch

import numpy as np

import tinygraph as tg
from tinygraph.testing import GradientError, check_op, op_check, search, strategies
from tinygraph.testing.example import example_of, ordinary_sources
from tinygraph.testing.shapes import Space, nodes

sys.path.append(str(Path(__file__).parents[1] / "tests"))
from checker_cases import built_in_ops, fresh, held_out, unseen
from checker_cases.awkward import AWKWARD
from checker_cases.layers import LAYERS
from checker_cases.mistakes import stated_cause
from checker_cases.mutants import changes_the_result, mutants
from checker_cases.wrong import WRONG

WITH_RULES = [op for op in built_in_ops() if any(name.startswith("backward_") for name in dir(op))]


def typical_passes(op, seed):
    """The two passes as functions of the inputs that have rules, and about a dozen numbers for each."""

    def oddness(node):
        shapes = [each.shape for each in node.inputs]
        return sum(abs(math.prod(shape) - 12) + 10 * (1 in shape or len(shape) > 2) for shape in shapes)

    strategy, random, rng = nodes(Space(op, {}), vary=False), Random(0), np.random.default_rng(seed)
    node = min((node for node, _ in search.draws(strategy, random, 20)), key=oddness)
    for reach in (2, 0):  # a logarithm with no declared domain needs positive numbers
        example = example_of(node, ordinary_sources(node, rng, reach), np.ones(node.shape))
        case = example.case()
        if np.isfinite(case.out).all():
            break

    def inputs(varying):
        return (case.inputs | dict(zip(case.rules, map(np.array, varying), strict=True))).values()

    def forward(*varying):
        return np.array(node.forward(*inputs(varying)), float)

    def backward(varying, grad):
        arguments = np.array(grad), forward(*varying), *inputs(varying)
        return tuple(np.array(rule(*arguments), float) for rule in case.rules.values())

    return forward, backward, [case.inputs[name] for name in case.rules]


def with_torch(forward, backward, arrays):
    import torch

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
    import jax
    from jax.test_util import check_grads

    jax.config.update("jax_enable_x64", True)
    function = jax.custom_vjp(lambda *varying: forward(*varying))
    function.defvjp(lambda *varying: (forward(*varying), varying), backward)
    check_grads(function, arrays, order=1, modes=["rev"])


def message(op, seed=0):
    """The checker's message, or nothing if the op passes."""
    try:
        check_op(op, seed=seed)
    except GradientError as error:
        return str(error)
    return ""


def peer_fails(peer, passes):
    try:
        peer(*passes)
    except ImportError:
        raise
    except Exception:
        return True
    return False


def row(title, ops, seeds, should_fail):
    """Print one line of the table of alarms, and return what tinygraph got wrong."""
    alarms, times, errors = [], [], []
    for seed in seeds:
        for name, op in ops:
            start = time.process_time()
            failed = bool(message(op, seed))
            times.append(time.process_time() - start)
            passes = typical_passes(op, seed)
            alarms.append([failed, peer_fails(with_torch, passes), peer_fails(with_jax, passes)])
            if failed != should_fail:
                errors.append(f"{name}, seed {seed}")
                print("wrong verdict:", errors[-1], file=sys.stderr, flush=True)
    counts = " | ".join(map(str, np.sum(alarms, axis=0)))
    seconds = f"{statistics.median(times):.2f} | {max(times):.2f}"
    print(f"| {len(ops)} {title} | {len(alarms)} | {counts} | {seconds} |", flush=True)
    return errors


def named(ops):
    return [(op.__name__, op) for op in ops]


def layers(seeds):
    return row("right course layers (none should fail)", named(LAYERS), range(seeds), False)


def awkward(seeds):
    ops = named(AWKWARD + WITH_RULES)
    return row("awkward and built-in ops (none should fail)", ops, range(max(1, seeds // 20)), False)


def planted(seeds):
    ops = named(WRONG + [op for _, op in fresh.MISTAKES + held_out.MISTAKES])
    return row("planted mistakes (all should fail)", ops, range(min(seeds, 3)), True)


def mutated(seeds):
    ops = [each for op in WITH_RULES for each in mutants(op) if changes_the_result(each[1])]
    return row("mutants of the built-in rules (all should fail)", ops, [0], True)


def causes(seeds):
    """Each mistake beside the cause that is given for it, to be judged by reading."""
    for module in (fresh, held_out, unseen):
        stated = [(op.__name__, words, stated_cause(message(op))) for words, op in module.MISTAKES]
        print(
            f"\n{module.__name__}: a cause is given for {sum(bool(c) for *_, c in stated)} of {len(stated)}"
        )
        for name, words, cause in stated:
            print(f"  {name}, {words}: {cause or 'nothing'}")
    return []


def own_parts(seeds):
    """What is caught without the parts of the search that aren't plain Hypothesis."""
    no_edge_cases = patch.object(op_check, "edge_cases", lambda space: [])
    plain_floats = patch.object(strategies, "STYLES", ["ordinary"])
    variants = {
        "as it is": [],
        "without edge cases": [no_edge_cases],
        "with ordinary numbers alone": [no_edge_cases, plain_floats],
    }
    for title, patches in variants.items():
        with ExitStack() as stack:
            quiet = [
                patch.object(search, "SHRINK_STEPS", 0),
                patch.object(op_check, "likely_cause", lambda *_: "not looked for"),
            ]
            for each in patches + quiet:
                stack.enter_context(each)
            caught = [message(op, seed) for op in WRONG for seed in range(3)]
            caught = [text and "too few points" not in text for text in caught]
        print(
            f"\n{title}: {sum(map(bool, caught))} of {len(caught)} runs catch a planted mistake", flush=True
        )
    return []


def jobs():
    """The peers are for scale only: they try one input, where check_op tries over a hundred."""
    for op in (tg.Sigmoid, tg.MatMul, tg.Softmax, tg.Conv2d):
        passes = typical_passes(op, 0)
        peers = {
            "(PyTorch gradcheck, one input)": lambda passes=passes: with_torch(*passes),
            "(JAX check_grads, one input)": lambda passes=passes: with_jax(*passes),
        }
        yield f"check_op({op.__name__})", lambda op=op: check_op(op), peers


if __name__ == "__main__":
    parts = {part.__name__: part for part in (layers, awkward, planted, mutated, causes, own_parts)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=", ".join(parts))
    parser.add_argument("--seeds", type=int, default=100, help="for each right course layer")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    print("| Alarms raised | Runs | tinygraph | gradcheck | check_grads | Median CPU s | Longest |")
    print("|---|--:|--:|--:|--:|--:|--:|")
    errors = [error for name in options.parts or parts for error in parts[name](options.seeds)]
    sys.exit("\n".join(["tinygraph was wrong on:", *errors]) if errors else 0)
