"""Course layers with one mistake each, and the words that name it. The causes were written with these."""

import inspect
import linecache
import textwrap

from . import layers


def edited(name, method, old, new):
    """A subclass of a layer, with `old` replaced by `new` in one of its methods."""
    layer = getattr(layers, name)
    source = textwrap.dedent(inspect.getsource(getattr(layer, method)))
    assert old in source, (name, old)
    namespace = dict(vars(layers))
    source = source.replace(old, new)
    file = f"<{name} {hash(source)}>"
    linecache.cache[file] = len(source), None, source.splitlines(keepends=True), file  # as a notebook does
    exec(compile(source, file, "exec"), namespace)
    return type(name, (layer,), {method: namespace[method]})


def swapped(name, a, b):
    layer = getattr(layers, name)
    rules = {f"backward_{a}": f"backward_{b}", f"backward_{b}": f"backward_{a}"}
    return type(name, (layer,), {rule: getattr(layer, other) for rule, other in rules.items()})


def stated_cause(message):
    """The message's "likely cause" line, or nothing."""
    return message.partition("likely cause: ")[2].partition("\n")[0]


MISTAKES = {
    "repeated indices aren't summed": edited(
        "Embedding", "backward_table", "np.add.at(d, ids, grad)", "d[ids] += grad"
    ),
    "overlapping windows": edited("AveragePool", "backward_x", "+=", "="),
    "overlapping windows, but": edited("Conv2d", "backward_x", "+=", "="),
    "the uses aren't summed": edited("MaxPool", "backward_x", "+=", "="),
    "flipped once too often": edited("Conv1d", "backward_x", "grad, w,", "grad, w[::-1],"),
    "the wrong places": edited("AveragePool", "backward_x", "d[:, window]", "d[:, i : i + self.size]"),
    "ties are counted wrongly": edited(
        "MaxPool",
        "backward_x",
        "d[np.arange(len(x)), window.start + x[:, window].argmax(1)] += grad[:, i]",
        "d[:, window] += (x[:, window] == out[:, [i]]) * grad[:, [i]]",
    ),
    "treated as constants": edited("LayerNorm", "backward_x", "return (", "return g / std\n    ("),
    "`x - x.mean(0)` is treated as a constant": edited("BatchNorm", "backward_x", " - g.sum(0)", ""),
    "missing: `sqrt(x.var(0) + self.eps)`": edited(
        "BatchNorm", "backward_x", " - x_hat * (g * x_hat).sum(0)", ""
    ),
    "only the Jacobian's diagonal": edited(
        "Softmax", "backward_z", "(grad - (grad * out).sum(1, keepdims=True))", "grad * (1 - out)"
    ),
    "a wrong index, slice": edited("Concat", "backward_b", "a.shape[1] :", ": b.shape[1]"),
    "are swapped": swapped("CausalAttention", "q", "k"),
    "a missing 1/n": edited("SoftmaxLoss", "backward_z", " / len(y)", ""),
    "a missing 1/√d": edited("CausalAttention", "d_scores", " / sqrt(q.shape[1])", ""),
    "a missing 1/(1 − rate)": edited("Dropout", "backward_x", " / (1 - self.rate)", ""),
    "a missing factor alpha": edited("ELU", "backward_x", "out + self.alpha", "exp(x)"),
    "transpose of `w`": edited("RNNStep", "backward_h", "w.T", "w"),
    "keepdims": edited("Softmax", "backward_z", ", keepdims=True", ""),
    "the wrong axis": edited("Linear", "backward_b", "sum(0)", "sum(1)"),
    "a factor `gain` is missing": edited("RMSNorm", "backward_x", "grad * gain", "grad"),
    "the option `pad`": edited("Conv2d", "backward_x", "self.cropped(d, x)", "d"),
    "missing: `sigmoid(self.beta * x)`": edited("Swish", "backward_x", " + self.beta * out * (1 - s)", ""),
}
