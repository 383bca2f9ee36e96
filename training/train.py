"""Train the adapter in stages. Each finished stage is kept in build/training, so a run can be taken up again."""

import argparse
import random
import time
import tomllib
from dataclasses import dataclass
from pathlib import Path
from zlib import crc32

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
HELD_BACK_ONE_IN = 40


@dataclass(frozen=True)
class Stage:
    data: str
    learning_rate: float
    replayed: int = 0
    """How many examples of the earlier stages are mixed in."""
    passes: int = 1


@dataclass(frozen=True)
class Encoded:
    prompt: list[int]
    reply: list[int]


def encode(example: Example, tokenizer: Tokenizer) -> Encoded:
    reply = "\n".join(map(str, example.labels)) or NOTHING
    return Encoded(
        tokenizer.encode(PROMPT_START + example.prompt + PROMPT_END).ids, tokenizer.encode(reply + REPLY_END).ids
    )


def measure(network: Network, batch: list[Encoded]) -> tuple[Tensor, int]:
    """The loss for each example on average, and how many first tokens were right."""
    wanted = torch.tensor(
        [at >= len(each.prompt) - 1 for each in batch for at in range(len(each.prompt + each.reply) - 1)]
    )
    targets = torch.tensor([token for each in batch for token in each.reply])
    first = torch.tensor([place == 0 for each in batch for place in range(len(each.reply))])
    logits = network([each.prompt + each.reply[:-1] for each in batch], wanted)
    losses = functional.cross_entropy(logits, targets, reduction="none") * torch.where(first, FIRST_TOKEN_WEIGHT, 1.0)
    return losses.sum() / len(batch), int((logits[first].argmax(-1) == targets[first]).sum())


def train(network: Network, examples: list[Encoded], stage: Stage) -> None:
    batches = [examples[start : start + BATCH_EXAMPLES] for start in range(0, len(examples), BATCH_EXAMPLES)]
    optimizer = torch.optim.AdamW(network.parameters(), stage.learning_rate, (0.9, 0.98), weight_decay=0, fused=True)
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimizer, lambda step: min((step + 1) / WARM_UP_STEPS, 1.0, 1.5 * (1 - step / len(batches)))
    )
    started, tokens, losses, right = time.monotonic(), 0, 0.0, 0
    for step, batch in enumerate(batches, 1):
        loss, correct = measure(network, batch)
        torch.autograd.backward(loss)
        torch.nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimizer.step()
        optimizer.zero_grad()
        schedule.step()
        tokens += sum(len(each.prompt + each.reply) for each in batch)
        losses, right = losses + loss.item(), right + correct
        if step % 10 == 0:
            rate = tokens / (time.monotonic() - started)
            progress, share = f"{stage.data} {step}/{len(batches)}", right / (10 * BATCH_EXAMPLES)
            print(f"{progress}: loss {losses / 10:.2f}, first token {share:.2f}, {rate:.0f} tokens/s")
            losses, right = 0.0, 0


def report(network: Network, held_back: list[Encoded]) -> None:
    with torch.no_grad():
        loss, right = measure(network, held_back)
    print(f"{len(held_back)} examples held back: loss {loss:.2f}, first token {right / len(held_back):.2f}")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("adapter", type=Path, help="where to write the result")
    target = parser.parse_args().adapter
    torch.manual_seed(0)
    torch.set_flush_denormal(True)
    folder = Path(snapshot_download(BASE_MODEL, allow_patterns=["config.json", "tokenizer.json", "model.safetensors"]))
    network, tokenizer = Network(folder), Tokenizer.from_file(str(folder / "tokenizer.json"))
    BUILD.mkdir(parents=True, exist_ok=True)

    seen: list[Encoded] = []
    held_back: list[Encoded] = []
    for stage in (Stage(**table) for table in tomllib.loads((HERE / "stages.toml").read_text())["stage"]):
        fresh: list[Encoded] = []
        for example in (each for path in sorted((HERE / "data" / stage.data).glob("*.txt")) for each in read(path)):
            is_held_back = crc32(example.text.encode()) % HELD_BACK_ONE_IN == 0
            (held_back if is_held_back else fresh).append(encode(example, tokenizer))
        checkpoint = BUILD / f"{stage.data}.safetensors"
        if checkpoint.exists():
            network.load_state_dict(load_file(checkpoint))
        else:
            chance = random.Random(stage.data)
            mixed = fresh * stage.passes + chance.sample(seen, stage.replayed)
            train(network, chance.sample(mixed, len(mixed)), stage)
            save_file(network.state_dict(), checkpoint)
            save_file(network.adapter(), target)
            report(network, held_back)
        seen += fresh
    save_file(network.adapter(), target)


if __name__ == "__main__":
    main()
