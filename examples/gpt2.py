"""GPT-2 from tinygraph's ops: load its weights, write text, and fine-tune on a text file.

pip install ".[gpt2]"
python examples/gpt2.py "Once upon a time" --train story.txt
"""

import argparse
import json
from pathlib import Path

import numpy as np
from huggingface_hub import hf_hub_download
from safetensors import safe_open
from tokenizers import Tokenizer

import tinygraph as tg

MODEL = "distilbert/distilgpt2"


def gpt2(name):
    """The model as a function from token ids (n, t) to the logits of each next token (n, t, vocabulary)."""
    config = json.loads(Path(hf_hub_download(name, "config.json")).read_text(encoding="utf-8"))
    width, heads = config["n_embd"], config["n_head"]
    w = {}
    with safe_open(hf_hub_download(name, "model.safetensors"), "numpy") as file:
        for key in file.keys():  # noqa: SIM118 (it is not a dict)
            short = key.removeprefix("transformer.")
            w[short] = tg.Parameter(short, file.get_tensor(key), dtype=np.float32)

    def linear(x, layer):
        return x @ w[f"{layer}.weight"] + w[f"{layer}.bias"]

    def norm(x, layer):
        return tg.LayerNorm(x, w[f"{layer}.weight"], w[f"{layer}.bias"], eps=config["layer_norm_epsilon"])

    @tg.block
    def attention(x, layer, is_visible):
        n, t, _ = x.shape
        parts = np.split(linear(x, f"{layer}.c_attn"), 3, axis=-1)
        Q, K, V = (part.reshape(n, t, heads, -1).transpose(0, 2, 1, 3) for part in parts)
        A = tg.Softmax(np.where(is_visible, Q @ K.mT / np.sqrt(width // heads), -np.inf), name="A")
        return linear((A @ V).transpose(0, 2, 1, 3).reshape(n, t, width), f"{layer}.c_proj")

    @tg.block
    def feed_forward(x, layer):
        return linear(tg.GELU(linear(x, f"{layer}.c_fc"), approximate=True), f"{layer}.c_proj")

    def logits(ids, at=slice(None)):
        steps = np.arange(ids.shape[1], like=ids).named("positions")
        is_visible = steps[:, None] >= steps[None, :]  # a token sees itself and those before it
        x = w["wte.weight"][ids] + w["wpe.weight"][steps]
        for i in range(config["n_layer"]):
            x = x + attention(norm(x, f"h.{i}.ln_1"), f"h.{i}.attn", is_visible)
            x = x + feed_forward(norm(x, f"h.{i}.ln_2"), f"h.{i}.mlp")
        return norm(x[:, at], "ln_f") @ w["wte.weight"].T  # the embedding is also the last layer

    return logits


def loss_graph(model):
    ids, following = tg.Input("ids", ("n", "t"), int), tg.Input("following", ("n", "t"), int)
    return tg.Graph(tg.Mean(tg.CrossEntropy(tg.Softmax(model(ids)), following), name="L"))


def write(model, tokens, count, top_k=40, context=1024, seed=0):
    """The tokens and `count` more, each drawn from the `top_k` likeliest."""
    graph = tg.Graph(model(tg.Input("ids", ("n", "t"), int), at=-1))
    tokens, random = list(tokens), np.random.default_rng(seed)
    for _ in range(count):
        (logits,) = graph.forward(ids=[tokens[-context:]])
        likeliest = np.argsort(logits)[-top_k:]
        odds = np.exp(logits[likeliest] - logits.max())
        tokens.append(int(random.choice(likeliest, p=odds / odds.sum())))
    return tokens


def fine_tune(model, tokens, steps, batch_size=2, length=64, seed=0):
    """Train on random passages of the tokens, and yield each step's loss."""
    graph, optimizer = loss_graph(model).compile(), tg.Adam(1e-4, clip_norm=1.0)
    passages = np.lib.stride_tricks.sliding_window_view(tokens, min(length + 1, len(tokens)))
    random = np.random.default_rng(seed)
    for _ in range(steps):
        batch = random.choice(passages, batch_size)
        yield tg.train_step(graph, {"ids": batch[:, :-1], "following": batch[:, 1:]}, optimizer)


def main(arguments=None):
    parser = argparse.ArgumentParser(description="Continue a text with GPT-2, and fine-tune it on a file.")
    parser.add_argument("prompt", nargs="?", default="Once upon a time")
    parser.add_argument("--tokens", type=int, default=30, help="how many tokens to write")
    parser.add_argument("--train", type=Path, metavar="FILE", help="a text in UTF-8 to fine-tune on")
    parser.add_argument("--steps", type=int, default=20, help="how many steps to fine-tune for")
    parser.add_argument("--model", default=MODEL, help="the name of a GPT-2 on Hugging Face")
    options = parser.parse_args(arguments)

    tokenizer = Tokenizer.from_file(hf_hub_download(options.model, "tokenizer.json"))
    prompt = tokenizer.encode(options.prompt or "<|endoftext|>").ids
    text = tokenizer.encode(options.train.read_text(encoding="utf-8-sig")).ids if options.train else []
    if options.train and len(text) < 2:
        parser.error(f"{options.train} has too little text to learn from")

    model = gpt2(options.model)
    print(tokenizer.decode(write(model, prompt, options.tokens)))
    if options.train:
        for step, loss in enumerate(fine_tune(model, text, options.steps), 1):
            print(f"step {step}: loss {loss:.3f}")
        print(tokenizer.decode(write(model, prompt, options.tokens)))


if __name__ == "__main__":
    main()
