"""The course's four models beside their peers.

`python benchmarks/run.py course` times a whole Adam step in float32, a loss and its gradient in float64, and
batches whose sizes vary. `python benchmarks/course.py` compares the gradients and the steps with the peers',
and trains the CNN on five splits of the digits.
"""

import sys
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from course_peers import by_hand, with_jax, with_mygrad, with_torch
from sklearn.datasets import load_digits
from sklearn.model_selection import StratifiedKFold

import tinygraph as tg
from tinygraph.ops.dropout import RandomMask

sys.path.append(str(Path(__file__).parents[1] / "tests"))
import course_models

TOLERANCE = 1e-10
PEERS = {
    "PyTorch": with_torch.prepare,
    "JAX": with_jax.prepare,
    "MyGrad": with_mygrad.prepare,
    "(NumPy by hand)": by_hand.prepare,
}
ADAM_PEERS = {"PyTorch": with_torch.prepare_adam, "JAX": with_jax.prepare_adam}


class Task(NamedTuple):
    title: str
    model: str
    batch: int
    settings: dict

    def build(self, dtype=np.float64):
        """The graph in training, its feeds, and the arguments for a peer's `prepare`."""
        graph, _ = getattr(course_models, self.model)(**self.settings)
        random = np.random.default_rng(0)
        for parameter in graph.parameters:  # gains of 1 and biases of 0 would hide some mistakes
            parameter.dtype = np.dtype(dtype)
            parameter.value = parameter.value + random.normal(0, 0.01, parameter.shape)
        classes = self.settings.get("vocabulary", 10)
        feeds = course_models.random_feeds(graph, ids_below=classes, n=self.batch, k=5)
        feeds = {name: x.astype(dtype) if x.dtype == float else x for name, x in feeds.items()}
        options = {name: self.settings[name] for name in ("rate", "heads") if name in self.settings}
        weights = {parameter.name: parameter.value for parameter in graph.parameters}
        return (
            tg.Graph(graph.output).in_training(),
            feeds,
            {"model": self.model, "weights": weights, **options},
        )


WORD2VEC = Task("word2vec, 5,000 words", "word2vec", 256, {"vocabulary": 5000, "width": 50})
# Each model at about a lesson's size, and at an assignment's: MNIST's images, or a text of 65 characters.
TASKS = [
    Task("CNN, 64 images of 8×8", "cnn", 64, {"side": 8, "rate": 0.25}),
    Task("CNN, 64 images of 28×28", "cnn", 64, {"side": 28, "rate": 0.25}),
    Task("LSTM, 32×16 characters, 64 wide", "lstm", 32, {"vocabulary": 30, "width": 64, "steps": 16}),
    Task(
        "LSTM, 64×32 characters, 128 wide",
        "lstm",
        64,
        {"vocabulary": 65, "embedding": 32, "width": 128, "steps": 32},
    ),
    Task("Transformer, 64×12 tokens, 32 wide", "transformer", 64, {"heads": 2, "width": 32, "steps": 12}),
    Task(
        "Transformer, 32×64 tokens, 128 wide",
        "transformer",
        32,
        {"vocabulary": 65, "heads": 2, "width": 128, "steps": 64},
    ),
]


def jobs():
    for task in TASKS:
        graph, feeds, arguments = task.build(np.float32)
        step = partial(tg.train_step, graph.compile(), feeds, tg.Adam())
        yield f"{task.title}, a float32 Adam step, compiled", step, prepared(ADAM_PEERS, feeds, arguments)
    for task in TASKS:
        graph, feeds, arguments = task.build()
        peers = prepared(PEERS, feeds, arguments) | {"(plain)": partial(graph.value_and_grad, **feeds)}
        step = partial(graph.compile().value_and_grad, **feeds)
        yield f"{task.title}, a float64 gradient, compiled", step, peers
    yield varied_sizes(
        "An attention block on 60 lengths", attention(), [{"n": 8, "t": t} for t in range(5, 65)]
    )
    long = course_models.lstm(steps=200)[0]
    yield varied_sizes("An LSTM of 200 steps on 4 batch sizes", long, [{"n": n} for n in (32, 31, 20, 7)])


def attention(width=32):
    random, X = np.random.default_rng(0), tg.Input("X", ("n", "t", width))
    Q, K, V = (X @ course_models.weights(random, f"W_{name}", width, width) for name in "QKV")
    return tg.Graph(tg.Mean((tg.Softmax(Q @ K.mT / width**0.5) @ V) ** 2))


def varied_sizes(title, graph, sizes):
    """A gradient at each of the sizes, compiled, beside the plain passes."""
    batches = [course_models.random_feeds(graph, **each) for each in sizes]

    def run(graph):
        for feeds in batches:
            graph.value_and_grad(**feeds)

    return f"{title}, compiled", partial(run, graph.compile()), {"(plain)": partial(run, graph)}


def prepared(peers, feeds, arguments):
    return {name: on_first_call(partial(peer, feeds=feeds, **arguments)) for name, peer in peers.items()}


def on_first_call(prepare):
    step = cache(prepare)
    return lambda: step()()


def largest_error(result, reference):
    """The largest difference in the loss or in a gradient, as a share of that array's largest element."""
    (loss, grads), (true_loss, true_grads) = result, reference
    assert set(grads) == set(true_grads)
    pairs = [(loss, true_loss), *((grads[name], true_grads[name]) for name in grads)]
    return np.max([abs(np.asarray(a) - np.asarray(b)).max() / abs(np.asarray(b)).max() for a, b in pairs])


def compare_gradients():
    """The other peers are compared too, which shows that all are timed on the same job."""
    print("| Model | Error against PyTorch | Compiled | The other float64 peers |\n|---|--:|--:|--:|")
    for task in [WORD2VEC, *TASKS]:
        graph, feeds, arguments = task.build()
        values = graph.trace(**feeds).values
        drawn = [values[name] for name, node in graph.nodes.items() if isinstance(node, RandomMask)]
        masks = {"mask": drawn[0]} if drawn else {}
        reference = with_torch.prepare(feeds=feeds | masks, **arguments)()
        errors = [largest_error(each.value_and_grad(**feeds), reference) for each in (graph, graph.compile())]
        if task in TASKS:
            steps = [
                peer.prepare(feeds=feeds | masks, **arguments) for peer in (with_jax, with_mygrad, by_hand)
            ]
            errors.append(np.max([largest_error(step(), reference) for step in steps]))
        print(f"| {task.title} | {' | '.join(f'{error:.0e}' for error in errors)} |", flush=True)
        assert np.max(errors) < TOLERANCE


def compare_steps(steps=5):
    """The losses of the first Adam steps, without dropout, show that the peers train the same model."""
    for task in TASKS[::2]:
        task = task._replace(settings=task.settings | ({"rate": 0.0} if task.model == "cnn" else {}))
        graph, feeds, arguments = task.build(np.float32)
        peers = [peer(feeds=feeds, **arguments) for peer in ADAM_PEERS.values()]
        ours = partial(tg.train_step, graph.compile(), feeds, tg.Adam())
        losses = np.array([[step() for _ in range(steps)] for step in (ours, *peers)])
        error = abs(losses / losses[0] - 1).max()
        print(f"{task.title}: {steps} float32 Adam steps agree with the peers' to {error:.0e}", flush=True)
        assert error < 1e-3 and losses[0, -1] < 0.995 * losses[0, 0]


def score_cnn(epochs=15):
    """Five-fold cross-validation, so each image is tested once. A fold's number is its seed."""
    digits = load_digits()
    X, y, scores = digits.images[:, None] / 16, digits.target, []
    for fold, (train, test) in enumerate(StratifiedKFold(5, shuffle=True, random_state=0).split(X, y)):
        graph, Z = course_models.cnn(seed=fold)
        feeds = {"X": X[train], "y": y[train]}
        tg.train(graph, feeds, tg.Adam(0.003), epochs, batch_size=64, seed=fold, progress=False)
        scores.append(np.mean(tg.Graph(Z).forward(X=X[test]).argmax(1) == y[test]))
    print(f"\nThe CNN on the digits: {np.mean(scores):.2%} ({', '.join(f'{each:.1%}' for each in scores)})")
    assert np.mean(scores) >= 0.98


if __name__ == "__main__":
    compare_gradients()
    compare_steps()
    score_cnn()
