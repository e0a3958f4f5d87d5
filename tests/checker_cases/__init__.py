"""Ops that put the gradient checker to the test. The suite tries some, and benchmarks/checker.py all."""

import importlib
import inspect
import pkgutil

import tinygraph as tg

# Each of these means something only for the inputs that the engine gives it, so whole graphs test them.
CHECKED_IN_GRAPHS = {"Check", "IndexCheck", "Function", "Prefer"}


def built_in_ops():
    """Every op with a rule in tinygraph/ops/, exported or not, so that a new one can't go unchecked."""
    modules = [
        importlib.import_module(f"tinygraph.ops.{m.name}") for m in pkgutil.iter_modules(tg.ops.__path__)
    ]
    classes = {cls for module in modules for _, cls in inspect.getmembers(module, inspect.isclass)}
    ops = [cls for cls in classes if issubclass(cls, tg.Op) and cls.__name__ not in CHECKED_IN_GRAPHS]
    has_rule = [op for op in ops if any(hasattr(op, f"backward_{name}") for name in op.input_names)]
    return sorted(has_rule, key=lambda op: op.__name__)


def unary(name, forward, rule, signature="elementwise", **domain):
    """An op class from `forward(x)` and `rule(g, out, x)`."""
    methods = {"forward": lambda self, x: forward(x), "backward_x": lambda self, *given: rule(*given)}
    return type(name, (tg.Op,), {**methods, "signature": signature, "domain": domain})


def binary(name, forward, rule_a, rule_b, signature="elementwise", **domain):
    """An op class from `forward(a, b)` and rules `(g, out, a, b)`, which are unbroadcast for it."""
    fit = tg.unbroadcast if signature == "elementwise" else lambda grad, shape: grad
    methods = {
        "forward": lambda self, a, b: forward(a, b),
        "backward_a": lambda self, g, out, a, b: fit(rule_a(g, out, a, b), a.shape),
    }
    if rule_b:
        methods["backward_b"] = lambda self, g, out, a, b: fit(rule_b(g, out, a, b), b.shape)
    return type(name, (tg.Op,), {**methods, "signature": signature, "domain": domain})
