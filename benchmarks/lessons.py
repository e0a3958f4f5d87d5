"""The models of the lessons on second derivatives and on generating, held to PyTorch.

`python benchmarks/lessons.py` runs each lesson, and compares its own graphs, at the weights that it ends
with. An error is the largest difference in an array, as a share of that array's largest element.
"""

import sys
from pathlib import Path

import numpy as np
import torch
from torch.nn.functional import binary_cross_entropy_with_logits as bce
from torch.nn.functional import logsigmoid

import tinygraph as tg

DOCS = Path(__file__).parents[1] / "docs"
sys.path.append(str(DOCS))
from examples import run_page  # noqa: E402

TOLERANCE = 1e-9
STEPS = 50


def run_lesson(name):
    """The lesson's variables."""
    variables = {"__name__": "__main__"}
    run_page(DOCS / "lessons" / f"{name}.md", variables)
    return variables


def tensors(arrays):
    return {name: torch.tensor(array, dtype=float, requires_grad=True) for name, array in arrays.items()}


def error(ours, theirs):
    theirs = theirs.detach().numpy()
    return abs(ours - theirs).max() / abs(theirs).max()


def hessian(lesson):
    X, y = tensors(lesson["feeds"]).values()

    def loss(w):
        return bce(X @ w, y) + 0.001 * w @ w

    theirs = torch.autograd.functional.hessian(loss, torch.tensor(lesson["w"].value))
    return error(lesson["gradient"].jacobian(**lesson["feeds"])["w"], theirs)


def physics_gradient(lesson):
    graph = lesson["physics"]
    weights, t = tensors(graph.weights()), torch.tensor(lesson["times"], requires_grad=True)
    W1, b1, W2, b2, W3, b3 = weights.values()
    N = torch.tanh(torch.tanh((t - 4) / 2 @ W1 + b1) @ W2 + b2) @ W3 + b3
    angle = (2 + t**2 * N) / (1 + t**2)
    (speed,) = torch.autograd.grad(angle.sum(), t, create_graph=True)
    (acceleration,) = torch.autograd.grad(speed.sum(), t, create_graph=True)
    loss = ((acceleration + 0.3 * speed + angle.sin()) ** 2).mean()
    loss.backward()

    value, grads = graph.value_and_grad(t=lesson["times"])
    return np.max([error(value, loss), *(error(grads[name], weights[name].grad) for name in weights)])


def network(weights, name, H):
    W1, b1, W2, b2 = (weights[f"{name}_{part}"] for part in ("W1", "b1", "W2", "b2"))
    return torch.relu(H @ W1 + b1) @ W2 + b2


def vae_loss(weights, X, noise):
    mean, log_variance = network(weights, "encoder", X).split(2, dim=1)
    scores = network(weights, "decoder", mean + (log_variance / 2).exp() * noise)
    kl = (mean**2 + log_variance.exp() - 1 - log_variance).sum() / 2
    return (bce(scores, X, reduction="sum") + kl) / len(X)


def discriminator_loss(weights, X, z):
    fake = network(weights, "G", z).sigmoid()
    return -logsigmoid(network(weights, "D", X)).mean() - logsigmoid(-network(weights, "D", fake)).mean()


def generator_loss(weights, z):
    return -logsigmoid(network(weights, "D", network(weights, "G", z).sigmoid())).mean()


def adam_steps(players):
    """The worst error in any step's loss, or in how far a weight has moved in the end.

    The players take turns. Each is a graph, its loss in PyTorch, a function that draws feeds, and Adam's
    rate and beta1. The first one's graph holds all the weights.
    """
    whole = players[0][0]
    start, weights = whole.weights(), tensors(whole.weights())
    turns, errors = [], []
    for graph, loss, draw, rate, beta1 in players:
        moved = [weights[graph.names[node]] for node in graph.wrt]
        adams = tg.Adam(rate, beta1=beta1), torch.optim.Adam(moved, rate, betas=(beta1, 0.999))
        turns.append((graph, loss, draw, *adams))
    for graph, loss, draw, our_adam, their_adam in turns * STEPS:
        feeds = draw()
        their_adam.zero_grad()
        theirs = loss(weights, **tensors(feeds))
        theirs.backward()
        their_adam.step()
        errors.append(error(tg.train_step(graph, feeds, our_adam), theirs))
    for name, value in whole.weights().items():
        errors.append(error(value - start[name], weights[name] - torch.tensor(start[name])))
    return np.max(errors)


def vae_steps(lesson):
    def draw():
        return {"X": lesson["batch"](), "noise": lesson["rng"].normal(size=(64, 2))}

    return adam_steps([(lesson["vae"], vae_loss, draw, 0.003, 0.9)])


def gan_steps(lesson):
    def codes():
        return {"z": lesson["rng"].normal(size=(64, 16))}

    def images_and_codes():
        return {"X": lesson["batch"](), **codes()}

    discriminator = lesson["d_graph"], discriminator_loss, images_and_codes, 0.002, 0.5
    generator = lesson["g_graph"], generator_loss, codes, 0.001, 0.5
    return adam_steps([discriminator, generator])


if __name__ == "__main__":
    second_derivatives, generating = run_lesson("second-derivatives"), run_lesson("generating")
    errors = {
        "The Hessian of the penalised logistic loss": hessian(second_derivatives),
        "The physics-informed loss and its gradient": physics_gradient(second_derivatives),
        f"{STEPS} steps of the VAE": vae_steps(generating),
        f"{STEPS} steps of each of the GAN's networks": gan_steps(generating),
    }
    for title, worst in errors.items():
        print(f"{title:45}{worst:.1e}")
    if not all(worst < TOLERANCE for worst in errors.values()):
        sys.exit(f"an error is above {TOLERANCE}")
