"""JAX, compiled beforehand by jit, with lax.scan over time and with images stored channels last."""

from functools import partial

import jax
import jax.numpy as jnp
import numpy as np
from jax import lax, nn

jax.config.update("jax_enable_x64", True)


def cross_entropy(Z, y):
    return (nn.logsumexp(Z, axis=-1) - jnp.take_along_axis(Z, y[..., None], axis=-1)[..., 0]).mean()


def normalize(x, gain, bias, axis):
    return nn.standardize(x, axis, epsilon=1e-5) * gain + bias


def cnn(w, X, y, key, rate, mask=None):
    for at in "12":
        X = lax.conv_general_dilated(
            X, w[f"K{at}"], (1, 1), "SAME", dimension_numbers=("NHWC", "OIHW", "NHWC")
        )
        X = nn.relu(normalize(X, w[f"γ{at}"], w[f"β{at}"], (0, 1, 2)))
    pooled = lax.reduce_window(X, -jnp.inf, lax.max, (1, 2, 2, 1), (1, 2, 2, 1), "VALID")
    features = pooled.transpose(0, 3, 1, 2).reshape(len(X), -1)
    if mask is None:
        mask = jax.random.bernoulli(key, np.float32(1 - rate), features.shape)
    return cross_entropy(features * mask / (1 - rate) @ w["W"] + w["b"], y)


def lstm(w, ids, y, h0, c0):
    W_x, W_h = jnp.split(w["W"], [w["E"].shape[1]])

    def cell(state, from_x):
        h, c = state
        i, f, g, o = jnp.split(from_x + h @ W_h, 4, axis=1)
        c = nn.sigmoid(f) * c + nn.sigmoid(i) * jnp.tanh(g)
        h = nn.sigmoid(o) * jnp.tanh(c)
        return (h, c), h

    _, states = lax.scan(cell, (h0, c0), w["E"][ids.T] @ W_x + w["b"])
    return cross_entropy(states @ w["V"], y.T)


def transformer(w, ids, y, heads):
    x = w["E"][ids] + w["Pos"]
    normed = normalize(x, w["γ1"], w["β1"], -1)
    Q, K, V = ((normed @ w[f"W_{name}"]).reshape(*ids.shape, heads, -1).swapaxes(1, 2) for name in "QKV")
    # nn.dot_product_attention would take the softmax in float32.
    scores = jnp.where(jnp.tri(ids.shape[1], dtype=bool), Q @ K.mT * Q.shape[-1] ** -0.5, -jnp.inf)
    x = x + (nn.softmax(scores) @ V).swapaxes(1, 2).reshape(x.shape) @ w["W_O"]
    x = x + nn.relu(normalize(x, w["γ2"], w["β2"], -1) @ w["W1"] + w["b1"]) @ w["W2"]
    return cross_entropy(x @ w["U"], y)


def on_device(model, weights, feeds, dtype):
    w = {name: jnp.asarray(array, dtype) for name, array in weights.items()}
    data = {name: jnp.asarray(x, dtype if x.dtype == float else None) for name, x in feeds.items()}
    if model == "cnn":
        data.update(X=data["X"].transpose(0, 2, 3, 1), key=jax.random.key(0))
    return w, data


def prepare_adam(model, weights, feeds, **options):
    """The gradient and the update are one jitted function, which may reuse the old state's memory."""
    w, data = on_device(model, weights, feeds, np.float32)

    @partial(jax.jit, donate_argnums=0)
    def update(state, data):
        w, m, v, t = state
        if "key" in data:
            data = data | {"key": jax.random.fold_in(data["key"], t.astype(np.uint32))}
        loss, g = jax.value_and_grad(partial(globals()[model], **options))(w, **data)
        m = {name: 0.9 * m[name] + 0.1 * g[name] for name in w}
        v = {name: 0.999 * v[name] + 0.001 * g[name] ** 2 for name in w}
        rate, scale = 0.001 / (1 - 0.9**t), 1 / (1 - 0.999**t)
        w = {name: w[name] - rate * m[name] / (jnp.sqrt(scale * v[name]) + 1e-8) for name in w}
        return loss, (w, m, v, t + 1)

    state = w, jax.tree.map(jnp.zeros_like, w), jax.tree.map(jnp.zeros_like, w), jnp.float32(1)

    def step():
        nonlocal state
        loss, state = jax.block_until_ready(update(state, data))
        return float(loss)

    return step


def prepare(model, weights, feeds, dtype=np.float64, **options):
    w, data = on_device(model, weights, feeds, dtype)
    step = jax.jit(jax.value_and_grad(partial(globals()[model], **options)))
    return lambda: jax.block_until_ready(step(w, **data))
