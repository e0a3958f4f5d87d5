"""examples/gpt2.py beside transformers on PyTorch: distilgpt2 in float32, with no dropout.

`python benchmarks/gpt2.py` compares their logits and gradients, and their peak memory in a process each.
"""

import resource
import runpy
import subprocess
import sys
from pathlib import Path

import numpy as np

MODEL = "distilbert/distilgpt2"
TOKENS = np.random.default_rng(0).integers(50257, size=(2, 65))
IDS, FOLLOWING = TOKENS[:, :-1].copy(), TOKENS[:, 1:].copy()


class Ours:
    def __init__(self, compiled=True):
        import tinygraph as tg  # each side imports its own, so that its memory counts nothing of the other's

        example = runpy.run_path(str(Path(__file__).parents[1] / "examples" / "gpt2.py"))
        model, optimizer = example["gpt2"](MODEL), tg.Adam(1e-5)
        loss, logits = example["loss_graph"](model), tg.Graph(model(tg.Input("ids", ("n", "t"), int)))
        if compiled:
            loss, logits = loss.compile(), logits.compile()
        feeds = {"ids": IDS, "following": FOLLOWING}
        self.logits = lambda: logits.forward(ids=IDS[:1])
        self.gradients = lambda: loss.value_and_grad(**feeds)[1]
        self.step = lambda: tg.train_step(loss, feeds, optimizer)


class Theirs:
    def __init__(self):
        import torch
        from transformers import GPT2LMHeadModel

        self.torch, self.ids, self.following = torch, torch.from_numpy(IDS), torch.from_numpy(FOLLOWING)
        self.model = GPT2LMHeadModel.from_pretrained(MODEL, dtype=torch.float32).eval()
        self.optimizer = torch.optim.Adam(self.model.parameters(), 1e-5, fused=True)

    def logits(self):
        with self.torch.inference_mode():
            return self.model(self.ids[:1], use_cache=False).logits.numpy()

    def backward(self):
        self.optimizer.zero_grad()
        logits = self.model(self.ids, use_cache=False).logits
        loss = self.torch.nn.functional.cross_entropy(logits.flatten(0, 1), self.following.flatten())
        loss.backward()
        return loss.item()

    def gradients(self):
        self.backward()
        return {name: each.grad.numpy() for name, each in self.model.transformer.named_parameters()}

    def step(self):
        loss = self.backward()
        self.optimizer.step()
        return loss


def jobs():
    ours, plain, theirs = Ours(), Ours(compiled=False), Theirs()
    for title, job in ("logits for 64 tokens", "logits"), ("Adam step on 2×64 tokens", "step"):
        peers = {"PyTorch": getattr(theirs, job), "(not compiled)": getattr(plain, job)}
        yield f"distilgpt2, {title}", getattr(ours, job), peers


def compare():
    """Each difference is the largest in an array, over that array's largest element."""

    def difference(ours, theirs):
        return abs(ours - theirs).max() / abs(theirs).max()

    ours, theirs = Ours(), Theirs()
    print(f"The logits differ by {difference(ours.logits(), theirs.logits()):.1e}")
    grads = ours.gradients()
    differences = {name: difference(grads[name], grad) for name, grad in theirs.gradients().items()}
    worst = max(differences, key=differences.get)
    print(f"The {len(differences)} gradients differ by at most {differences[worst]:.1e}, in {worst}")
    for step in range(1, 4):
        print(f"The loss at step {step}: {ours.step():.5f} here, {theirs.step():.5f} in PyTorch")


def print_peak_memory(side, job):
    call = getattr({"tinygraph": Ours, "PyTorch": Theirs}[side](), job)
    for _ in range(3):
        call()
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    print(f"Peak memory of {side}, {job}: {peak / 1e6:.0f} MB")


if __name__ == "__main__":
    if sys.argv[1:]:
        print_peak_memory(*sys.argv[1:])
    else:  # memory first, since a process starts with its parent's peak
        for job in "logits", "step":
            for side in "tinygraph", "PyTorch":
                subprocess.run([sys.executable, __file__, side, job], check=True)
        compare()
