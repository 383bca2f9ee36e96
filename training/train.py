"""Train the adapter in stages. Each finished stage is kept in build/training, so a run can be taken up again."""

import argparse
import os
import random
import time
import tomllib
from collections.abc import Callable
from concurrent.futures import Executor, ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import torch
from huggingface_hub import snapshot_download
from safetensors.torch import load_file, save_file
from tokenizers import Tokenizer
from torch import Tensor
from torch.nn import functional

from pipeline.extraction.labels import BASE_MODEL, NOTHING, PROMPT_END, PROMPT_START, REPLY_END
from training.examples import Example, read
from training.network import Network

HERE = Path(__file__).parent
BUILD = HERE.parent / "build" / "training"
BATCH_EXAMPLES = 12
WARM_UP_STEPS = 15
# The first token says whether there is a fact at all, and of what kind.
FIRST_TOKEN_WEIGHT = 2.0
THREADS = min(os.cpu_count() or 1, 4)


@dataclass(frozen=True)
class Stage:
    data: str
    learning_rate: float
    replayed: int = 0
    """How many examples of the earlier stages are mixed in."""


@dataclass(frozen=True)
class Encoded:
    prompt: list[int]
    reply: list[int]

    def __len__(self) -> int:
        return len(self.prompt) + len(self.reply)


def encode(example: Example, tokenize: Callable[[str], list[int]]) -> Encoded:
    reply = "\n".join(map(str, example.labels)) or NOTHING
    return Encoded(tokenize(PROMPT_START + example.prompt + PROMPT_END), tokenize(reply + REPLY_END))


def measure(network: Network, batch: list[Encoded]) -> tuple[Tensor, int]:
    """The summed loss, and how many first tokens were right."""
    wanted = torch.tensor([at >= len(each.prompt) - 1 for each in batch for at in range(len(each) - 1)])
    targets = torch.tensor([token for each in batch for token in each.reply])
    first = torch.tensor([place == 0 for each in batch for place in range(len(each.reply))])
    logits = network([each.prompt + each.reply[:-1] for each in batch], wanted)
    losses = functional.cross_entropy(logits, targets, reduction="none") * torch.where(first, FIRST_TOKEN_WEIGHT, 1.0)
    return losses.sum(), int((logits[first].argmax(-1) == targets[first]).sum())


def _shared_out(batch: list[Encoded]) -> list[list[Encoded]]:
    """About as many tokens for each thread. Threads that share one matrix product mostly wait for each other."""
    shares: list[list[Encoded]] = [[] for _ in range(min(THREADS, len(batch)))]
    for example in sorted(batch, key=len, reverse=True):
        min(shares, key=lambda share: sum(map(len, share))).append(example)
    return shares


def train(network: Network, examples: list[Encoded], stage: Stage, pool: Executor) -> None:
    batches = [examples[start : start + BATCH_EXAMPLES] for start in range(0, len(examples), BATCH_EXAMPLES)]
    parameters = list(network.parameters())
    optimizer = torch.optim.AdamW(parameters, stage.learning_rate, (0.9, 0.98), weight_decay=0, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / WARM_UP_STEPS, 1.0, 1.5 * (1 - step / len(batches)))
    )

    def learn_from(share: list[Encoded]) -> tuple[float, int, tuple[Tensor, ...]]:
        loss, correct = measure(network, share)
        return loss.item(), correct, torch.autograd.grad(loss, parameters)

    started, tokens, losses, right = time.monotonic(), 0, 0.0, 0
    for step, batch in enumerate(batches, 1):
        shares = list(pool.map(learn_from, _shared_out(batch)))
        for parameter, *gradients in zip(parameters, *(gradients for _, _, gradients in shares), strict=True):
            parameter.grad = torch.stack(gradients).sum(0) / len(batch)
        torch.nn.utils.clip_grad_norm_(parameters, 1.0)
        optimizer.step()
        schedule.step()
        tokens += sum(map(len, batch))
        losses, right = losses + sum(each[0] for each in shares), right + sum(each[1] for each in shares)
        if step % 10 == 0:
            mean = losses / (10 * BATCH_EXAMPLES)
            rate = tokens / (time.monotonic() - started)
            progress, share = f"{stage.data} {step}/{len(batches)}", right / (10 * BATCH_EXAMPLES)
            print(f"{progress}: loss {mean:.2f}, first token {share:.2f}, {rate:.0f} tokens/s")
            losses, right = 0.0, 0


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("adapter", type=Path, help="where to write the result")
    target = parser.parse_args().adapter
    torch.manual_seed(0)
    torch.set_num_threads(1)
    folder = Path(snapshot_download(BASE_MODEL, allow_patterns=["config.json", "tokenizer.json", "model.safetensors"]))
    network = Network(folder)
    tokenizer: Any = Tokenizer.from_file(str(folder / "tokenizer.json"))
    BUILD.mkdir(parents=True, exist_ok=True)

    seen: list[Encoded] = []
    for stage in (Stage(**table) for table in tomllib.loads((HERE / "stages.toml").read_text())["stage"]):
        paths = sorted((HERE / "data" / stage.data).glob("*.txt"))
        fresh = [encode(example, lambda text: tokenizer.encode(text).ids) for path in paths for example in read(path)]
        checkpoint = BUILD / f"{stage.data}.safetensors"
        if checkpoint.exists():
            network.load_state_dict(load_file(checkpoint))
        else:
            chance = random.Random(stage.data)
            mixed = fresh + chance.sample(seen, stage.replayed)
            with ThreadPoolExecutor(THREADS, initializer=torch.set_flush_denormal, initargs=(True,)) as pool:
                train(network, chance.sample(mixed, len(mixed)), stage, pool)
            save_file(network.state_dict(), checkpoint)
        seen += fresh
    save_file(network.adapter(), target)


if __name__ == "__main__":
    main()
