"""A Llama network with low-rank adapters, laid out for a CPU: examples are packed, and padded only for attention."""

import json
from collections.abc import Sequence
from pathlib import Path

import torch
from safetensors.torch import load_file
from torch import Tensor, nn
from torch.nn import functional

RANK = 16
SCALE = 2.0
# The layers below this stay as they are, which spares their backward pass.
FIRST_ADAPTED_LAYER = 10


class Adapted(nn.Module):
    """Frozen matrices that read the same input, as one, plus a trained low-rank change."""

    def __init__(self, weights: dict[str, Tensor], names: Sequence[str], trained: bool) -> None:
        super().__init__()
        self.sizes = {name: weights[name].shape[0] for name in names}
        self.frozen = torch.cat([weights.pop(name) for name in names]).float()
        rows, columns = self.frozen.shape
        self.trained = trained
        if trained:
            self.down = nn.Parameter(torch.randn(RANK, columns) / columns**0.5)
            self.up = nn.Parameter(torch.zeros(rows, RANK))

    def forward(self, inputs: Tensor) -> Tensor:
        outputs = functional.linear(inputs, self.frozen)
        return outputs.addmm_(functional.linear(inputs, self.down), self.up.T, alpha=SCALE) if self.trained else outputs

    def export(self) -> dict[str, Tensor]:
        """For each matrix NAME, `NAME.up @ NAME.down` is what to add to it."""
        if not self.trained:
            return {}
        ups = (self.up * SCALE).split(list(self.sizes.values()))
        parts = {f"{name}.up": up for name, up in zip(self.sizes, ups, strict=True)}
        parts |= {f"{name}.down": self.down for name in self.sizes}
        return {name: part.detach().half().contiguous() for name, part in parts.items()}


class Packing:
    """Where each packed token sits in a padded batch, and its rotation."""

    def __init__(self, lengths: Sequence[int], head_size: int, theta: float) -> None:
        self.shape = (len(lengths), max(lengths))
        positions = torch.cat([torch.arange(length) for length in lengths])
        self.places = positions + torch.repeat_interleave(torch.arange(len(lengths)), torch.tensor(lengths)) * max(
            lengths
        )
        angles = positions[:, None, None] * theta ** (-torch.arange(0, head_size, 2) / head_size)
        self.cos, self.sin = angles.cos(), angles.sin()

    def rotated(self, heads: Tensor) -> Tensor:
        first, second = heads.chunk(2, dim=-1)
        return torch.cat([first * self.cos - second * self.sin, second * self.cos + first * self.sin], dim=-1)

    def padded(self, heads: Tensor) -> Tensor:
        room = heads.new_zeros(self.shape[0] * self.shape[1], *heads.shape[1:]).index_copy_(0, self.places, heads)
        return room.unflatten(0, self.shape).transpose(1, 2)


class Layer(nn.Module):
    def __init__(self, weights: dict[str, Tensor], number: int, head_size: int, epsilon: float) -> None:
        super().__init__()
        prefix, trained = f"model.layers.{number}", number >= FIRST_ADAPTED_LAYER

        def adapted(*names: str) -> Adapted:
            return Adapted(weights, [f"{prefix}.{name}_proj.weight" for name in names], trained)

        self.head_size, self.epsilon = head_size, epsilon
        self.attention_norm = weights[f"{prefix}.input_layernorm.weight"].float()
        self.feed_norm = weights[f"{prefix}.post_attention_layernorm.weight"].float()
        self.attend = adapted("self_attn.q", "self_attn.k", "self_attn.v")
        self.mix = adapted("self_attn.o")
        self.widen = adapted("mlp.gate", "mlp.up")
        self.narrow = adapted("mlp.down")

    def forward(self, state: Tensor, packing: Packing) -> Tensor:
        projected = self.attend(functional.rms_norm(state, state.shape[-1:], self.attention_norm, self.epsilon))
        query, key, value = (
            part.unflatten(-1, (-1, self.head_size)) for part in projected.split(list(self.attend.sizes.values()), -1)
        )
        attended = functional.scaled_dot_product_attention(
            *map(packing.padded, (packing.rotated(query), packing.rotated(key), value)), is_causal=True, enable_gqa=True
        )
        state = state + self.mix(attended.transpose(1, 2).flatten(0, 1).index_select(0, packing.places).flatten(1))
        gate, up = self.widen(functional.rms_norm(state, state.shape[-1:], self.feed_norm, self.epsilon)).chunk(2, -1)
        change: Tensor = self.narrow(functional.silu(gate) * up)
        return state + change


class Network(nn.Module):
    def __init__(self, folder: Path) -> None:
        super().__init__()
        config = json.loads((folder / "config.json").read_bytes())
        weights = load_file(folder / "model.safetensors")
        self.head_size = config["hidden_size"] // config["num_attention_heads"]
        self.theta, self.epsilon = config["rope_theta"], config["rms_norm_eps"]
        self.embedding = weights["model.embed_tokens.weight"].float()
        self.norm = weights["model.norm.weight"].float()
        self.layers = nn.ModuleList(
            Layer(weights, number, self.head_size, self.epsilon) for number in range(config["num_hidden_layers"])
        )

    def forward(self, sequences: Sequence[Sequence[int]], wanted: Tensor) -> Tensor:
        """The next token's logits at the wanted places of the packed sequences."""
        packing = Packing([len(sequence) for sequence in sequences], self.head_size, self.theta)
        state = self.embedding[torch.tensor([token for sequence in sequences for token in sequence])]
        for layer in self.layers:
            state = layer(state, packing)
        return functional.linear(
            functional.rms_norm(state[wanted], state.shape[-1:], self.norm, self.epsilon), self.embedding
        )

    def adapter(self) -> dict[str, Tensor]:
        return {
            name: part for each in self.modules() if isinstance(each, Adapted) for name, part in each.export().items()
        }
