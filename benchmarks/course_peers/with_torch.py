"""PyTorch, with its own fused layers: conv2d, batch_norm, nn.LSTM and scaled_dot_product_attention."""

import numpy as np
import torch
from torch.nn import functional as F


def word2vec(w, centre, context, noise):
    v = F.embedding(centre, w["V"])
    real = (F.embedding(context, w["U"]) * v).sum(1)
    fake = torch.bmm(F.embedding(noise, w["U"]), v[:, :, None])
    return -(F.logsigmoid(real) + F.logsigmoid(-fake).sum((1, 2))).mean()


def cnn(w, X, y, rate, mask=None):
    for at in "12":
        X = F.conv2d(X, w[f"K{at}"], padding=1)
        X = F.relu(F.batch_norm(X, None, None, w[f"γ{at}"], w[f"β{at}"], training=True))
    features = F.max_pool2d(X, 2).flatten(1)
    features = F.dropout(features, rate) if mask is None else features * mask / (1 - rate)
    return F.cross_entropy(torch.addmm(w["b"], features, w["W"]), y)


def lstm(w, ids, y, h0, c0, layer):
    states, _ = layer(F.embedding(ids, w["E"]), (h0[None], c0[None]))
    return F.cross_entropy((states @ w["V"]).flatten(0, 1), y.flatten())


def transformer(w, ids, y, heads):
    x = F.embedding(ids, w["E"]) + w["Pos"]
    normed = F.layer_norm(x, x.shape[-1:], w["γ1"], w["β1"])
    Q, K, V = ((normed @ w[f"W_{name}"]).unflatten(-1, (heads, -1)).transpose(1, 2) for name in "QKV")
    x = x + F.scaled_dot_product_attention(Q, K, V, is_causal=True).transpose(1, 2).flatten(2) @ w["W_O"]
    hidden = F.relu(F.linear(F.layer_norm(x, x.shape[-1:], w["γ2"], w["β2"]), w["W1"].T, w["b1"]))
    x = x + hidden @ w["W2"]
    return F.cross_entropy((x @ w["U"]).flatten(0, 1), y.flatten())


def lstm_layer(w):
    """An nn.LSTM with these weights. It keeps W as two transposed halves, which take W's place in `w`."""
    W, b, embedding = w.pop("W"), w["b"], w["E"].shape[1]
    layer = torch.nn.LSTM(embedding, len(b) // 4, batch_first=True, dtype=W.dtype)
    halves = {"weight_ih_l0": W[:embedding].T, "weight_hh_l0": W[embedding:].T}
    layer.load_state_dict(halves | {"bias_ih_l0": b, "bias_hh_l0": torch.zeros_like(b)})
    w.update(W_x=layer.weight_ih_l0, W_h=layer.weight_hh_l0, b=layer.bias_ih_l0)
    return layer


def build(model, weights, feeds, dtype, options):
    """The weights by name, and the loss as a function of nothing."""
    w = {name: torch.tensor(array.astype(dtype), requires_grad=True) for name, array in weights.items()}
    data = {name: torch.tensor(x.astype(dtype) if x.dtype == float else x) for name, x in feeds.items()}
    if model == "lstm":
        options["layer"] = lstm_layer(w)
    return w, lambda: globals()[model](w, **data, **options)


def prepare_adam(model, weights, feeds, **options):
    w, forward = build(model, weights, feeds, np.float32, options)
    if model == "lstm":  # it has a second bias, which tinygraph's model lacks
        options["layer"].bias_hh_l0.requires_grad_(False)
    optimizer = torch.optim.Adam(w.values(), fused=True)

    def step():
        optimizer.zero_grad()
        loss = forward()
        loss.backward()
        optimizer.step()
        return loss.item()

    return step


def prepare(model, weights, feeds, dtype=np.float64, **options):
    w, forward = build(model, weights, feeds, dtype, options)

    def step():
        loss = forward()
        grads = dict(zip(w, torch.autograd.grad(loss, list(w.values())), strict=True))
        if model == "lstm":
            grads["W"] = torch.cat([grads.pop("W_x"), grads.pop("W_h")], 1).T
        return loss.detach(), grads

    return step
