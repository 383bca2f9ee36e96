"""Convert a Llama-architecture model from safetensors to an 8-bit GGUF file, one tensor at a time."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from gguf.utility import LocalTensor, SafetensorsLocal
from numpy.typing import NDArray
from rich.console import Console
from rich.progress import track

Q8_0 = gguf.GGMLQuantizationType.Q8_0
F32 = gguf.GGMLQuantizationType.F32
SOURCE_TYPES = {"BF16": gguf.GGMLQuantizationType.BF16, "F16": gguf.GGMLQuantizationType.F16, "F32": F32}


@dataclass(frozen=True)
class Tuning:
    adapter: Path
    """Safetensors: for a matrix NAME, `NAME.up @ NAME.down` is added to it."""
    chat_template: str


def convert(folder: Path, target: Path, pre_tokenizer: str, tuning: Tuning | None = None) -> None:
    """Write the model in `folder` to `target`. `pre_tokenizer` is llama.cpp's name for how it splits words."""
    config = json.loads((folder / "config.json").read_bytes())
    if config.get("model_type") != "llama" or config.get("rope_scaling"):
        raise ValueError("only the Llama architecture without RoPE scaling is supported")
    tensors = {
        name: tensor
        for shard in sorted(folder.glob("model*.safetensors"))
        for name, tensor in SafetensorsLocal(shard).tensors.items()
        if not name.endswith("rotary_emb.inv_freq")
    }
    if not tensors:
        raise ValueError(f"{folder} holds no safetensors weights")
    changes = SafetensorsLocal(tuning.adapter).tensors if tuning else {}
    if strangers := {name.rpartition(".")[0] for name in changes} - tensors.keys():
        raise ValueError(f"the adapter changes {min(strangers)}, which the model lacks")

    writer = gguf.GGUFWriter(target, "llama")
    try:
        _describe_network(writer, config)
        _describe_tokenizer(writer, folder, config["vocab_size"], pre_tokenizer, tuning)
        _describe_tensors(writer, tensors, config["num_hidden_layers"])
        writer.write_header_to_file()
        writer.write_kv_data_to_file()
        writer.write_ti_data_to_file()
        for name, tensor in track(tensors.items(), "Converting the model", console=Console(stderr=True)):
            weights = _read_weights(tensor)
            if f"{name}.up" in changes:
                weights = weights + _read_weights(changes[f"{name}.up"]) @ _read_weights(changes[f"{name}.down"])
            writer.write_tensor_data(gguf.quantize(_in_rotary_order(name, weights, config), _stored_type(tensor)))
    finally:
        writer.close()


def _key_value_heads(config: dict[str, Any]) -> int:
    return int(config.get("num_key_value_heads") or config["num_attention_heads"])


def _describe_network(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    head_size = config.get("head_dim") or config["hidden_size"] // config["num_attention_heads"]
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_quantization_version(gguf.GGML_QUANT_VERSION)
    writer.add_vocab_size(config["vocab_size"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(_key_value_heads(config))
    writer.add_key_length(head_size)
    writer.add_value_length(head_size)
    writer.add_rope_dimension_count(head_size)
    writer.add_rope_freq_base(float((config.get("rope_parameters") or config).get("rope_theta", 10_000)))
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])


def _describe_tokenizer(
    writer: gguf.GGUFWriter, folder: Path, vocabulary_size: int, pre_tokenizer: str, tuning: Tuning | None
) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    tokens = [f"[PAD{index}]" for index in range(vocabulary_size)]
    kinds = [gguf.TokenType.UNUSED] * vocabulary_size
    for text, index in tokenizer["model"]["vocab"].items():
        tokens[index], kinds[index] = text, gguf.TokenType.NORMAL
    for added in tokenizer["added_tokens"]:
        tokens[added["id"]] = added["content"]
        kinds[added["id"]] = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(pre_tokenizer)
    writer.add_token_list(tokens)
    writer.add_token_types(kinds)
    # The merges, the ids of the special tokens and the chat template.
    special = gguf.SpecialVocab(folder, load_merges=True)
    if tuning:
        special.chat_template = tuning.chat_template
    special.add_to_gguf(writer, quiet=True)


def _describe_tensors(writer: gguf.GGUFWriter, tensors: dict[str, LocalTensor], layers: int) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)
    for name, tensor in tensors.items():
        stored_name = names.get_name(name, try_suffixes=(".weight", ".bias"))
        if stored_name is None or tensor.dtype not in SOURCE_TYPES:
            raise ValueError(f"the {tensor.dtype} tensor {name} is not supported")
        stored_type = _stored_type(tensor)
        shape = gguf.quant_shape_to_byte_shape(tensor.shape, stored_type)
        writer.add_tensor_info(stored_name, shape, np.dtype(np.uint8), int(np.prod(shape)), stored_type)


def _stored_type(tensor: LocalTensor) -> gguf.GGMLQuantizationType:
    block_size, _ = gguf.GGML_QUANT_SIZES[Q8_0]
    return Q8_0 if len(tensor.shape) == 2 and tensor.shape[1] % block_size == 0 else F32


def _read_weights(tensor: LocalTensor) -> NDArray[np.float32]:
    rows = np.asarray(tensor.mmap_bytes()).reshape(*tensor.shape[:-1], -1)
    return gguf.dequantize(rows, SOURCE_TYPES[tensor.dtype])


def _in_rotary_order(name: str, weights: NDArray[np.float32], config: dict[str, Any]) -> NDArray[np.float32]:
    """Transformers rotates the two halves of each head against each other; llama.cpp rotates neighbouring rows."""
    if ".q_proj." in name:
        heads = config["num_attention_heads"]
    elif ".k_proj." in name:
        heads = _key_value_heads(config)
    else:
        return weights
    return weights.reshape(heads, 2, -1, *weights.shape[1:]).swapaxes(1, 2).reshape(weights.shape)
