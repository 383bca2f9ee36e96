import json

import gguf
import huggingface_hub
import numpy as np
import openai
import pytest
from safetensors.numpy import save_file

from factfold.embedded.conversion import Tuning, convert
from factfold.embedded.crew import temporary_crew
from factfold.embedded.endpoints import read_endpoint
from factfold.embedded.errors import ServiceError
from factfold.embedded.home import running
from factfold.embedded.weights import ensure_model

TEMPLATE = "{% for message in messages %}{{ message['content'] }}{% endfor %}"
WIDTH, VOCABULARY = 64, 260
SHAPES = {
    "model.embed_tokens.weight": (VOCABULARY, WIDTH),
    "model.norm.weight": (WIDTH,),
    "model.layers.0.input_layernorm.weight": (WIDTH,),
    "model.layers.0.post_attention_layernorm.weight": (WIDTH,),
    "model.layers.0.self_attn.q_proj.weight": (WIDTH, WIDTH),
    "model.layers.0.self_attn.k_proj.weight": (WIDTH // 2, WIDTH),
    "model.layers.0.self_attn.v_proj.weight": (WIDTH // 2, WIDTH),
    "model.layers.0.self_attn.o_proj.weight": (WIDTH, WIDTH),
    "model.layers.0.mlp.gate_proj.weight": (96, WIDTH),
    "model.layers.0.mlp.up_proj.weight": (96, WIDTH),
    "model.layers.0.mlp.down_proj.weight": (WIDTH, 96),
}


@pytest.fixture
def weights():
    random = np.random.default_rng(0)
    return {name: random.uniform(-1, 1, shape).astype(np.float32) for name, shape in SHAPES.items()}


@pytest.fixture
def source(tmp_path, weights, monkeypatch):
    """A made-up Llama with two query heads and one key head, in place of the download."""
    folder = tmp_path / "source"
    folder.mkdir()
    header, body = {}, b""
    for name, values in weights.items():
        data = gguf.quantize(values, gguf.GGMLQuantizationType.BF16).tobytes()
        header[name] = {"dtype": "BF16", "shape": values.shape, "data_offsets": [len(body), len(body) + len(data)]}
        body += data
    encoded = json.dumps(header).encode()
    (folder / "model.safetensors").write_bytes(len(encoded).to_bytes(8, "little") + encoded + body)

    byte_tokens = [chr(code) for code in (*range(33, 127), *range(161, 173), *range(174, 324))]
    files = {
        "config.json": {
            "model_type": "llama",
            "vocab_size": VOCABULARY,
            "hidden_size": WIDTH,
            "intermediate_size": 96,
            "num_hidden_layers": 1,
            "num_attention_heads": 2,
            "num_key_value_heads": 1,
            "max_position_embeddings": 4096,
            "rms_norm_eps": 1e-5,
        },
        "tokenizer.json": {
            "model": {"vocab": {text: index for index, text in enumerate([*byte_tokens, "hi"])}, "merges": ["h i"]},
            "added_tokens": [{"id": 257, "content": "<|im_end|>", "special": True}],
        },
        "tokenizer_config.json": {"eos_token": "<|im_end|>", "chat_template": TEMPLATE},
    }
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content))
    monkeypatch.setattr(huggingface_hub, "snapshot_download", lambda *_, **__: str(folder))
    return folder


def test_conversion_keeps_the_weights_and_interleaves_each_rotary_head(source, weights, tmp_path):
    convert(source, tmp_path / "tiny.gguf", "smollm")
    model = gguf.GGUFReader(tmp_path / "tiny.gguf")
    stored = {tensor.name: gguf.dequantize(tensor.data, tensor.tensor_type) for tensor in model.tensors}
    head = [row for pair in zip(range(16), range(16, 32), strict=True) for row in pair]
    expected = {
        "output_norm.weight": weights["model.norm.weight"],
        "blk.0.attn_q.weight": weights["model.layers.0.self_attn.q_proj.weight"][head + [32 + row for row in head]],
        "blk.0.attn_k.weight": weights["model.layers.0.self_attn.k_proj.weight"][head],
        "blk.0.attn_v.weight": weights["model.layers.0.self_attn.v_proj.weight"],
        "blk.0.ffn_down.weight": weights["model.layers.0.mlp.down_proj.weight"],
    }
    assert len(stored) == len(weights)
    for name, values in expected.items():
        np.testing.assert_allclose(stored[name], values, atol=0.01)
    assert model.fields["tokenizer.chat_template"].contents() == TEMPLATE
    assert model.fields["tokenizer.ggml.eos_token_id"].contents() == 257


@pytest.fixture
def adapter(tmp_path, monkeypatch):
    """It adds 2 to every weight of one matrix."""
    name, path = "model.layers.0.mlp.down_proj.weight", tmp_path / "adapter.safetensors"
    save_file({f"{name}.up": np.ones((WIDTH, 2), np.float16), f"{name}.down": np.ones((2, 96), np.float16)}, path)
    monkeypatch.setattr("factfold.embedded.weights.ADAPTER", path)
    return path


def test_an_adapter_is_merged_and_brings_its_template(source, weights, adapter, tmp_path):
    convert(source, tmp_path / "tiny.gguf", "smollm", Tuning(adapter, "tuned"))
    model = gguf.GGUFReader(tmp_path / "tiny.gguf")
    (merged,) = (gguf.dequantize(each.data, each.tensor_type) for each in model.tensors if "ffn_down" in each.name)
    np.testing.assert_allclose(merged, weights["model.layers.0.mlp.down_proj.weight"] + 2, atol=0.03)
    assert model.fields["tokenizer.chat_template"].contents() == "tuned"


@pytest.mark.usefixtures("adapter")
def test_a_failed_conversion_leaves_no_model_and_a_finished_one_needs_no_source(source, home_settings, tmp_path):
    settings = home_settings.model_copy(update={"cache": tmp_path / "cache"})
    safetensors = source / "model.safetensors"
    whole = safetensors.read_bytes()
    safetensors.write_bytes(whole[:-100])
    with pytest.raises(ServiceError, match="Could not convert"):
        ensure_model(settings)
    assert {path.suffix for path in (settings.cache / "models").iterdir()} <= {".lock"}

    safetensors.write_bytes(whole)
    model = ensure_model(settings)
    safetensors.unlink()
    assert ensure_model(settings) == model


def test_a_crew_serves_the_model_to_those_with_its_key(source, home_settings, tmp_path, monkeypatch):
    convert(source, tmp_path / "tiny.gguf", "smollm")
    monkeypatch.setattr("factfold.embedded.crew.ensure_model", lambda _: tmp_path / "tiny.gguf")
    settings = home_settings.model_copy(update={"llm_base_url": None, "llm_model": None})
    request = {"model": "tiny", "messages": [{"role": "user", "content": "hi!"}], "max_tokens": 1}
    with temporary_crew(settings, "Chat text stays here.") as crew:
        key = read_endpoint(settings.home / "crews" / crew.name).password
        with openai.OpenAI(base_url=crew.model_url, api_key=key, max_retries=0) as client:
            reply = client.chat.completions.create(**request, logit_bias={"256": 100})
            assert (reply.choices[0].message.content, reply.usage.prompt_tokens) == ("hi", 2)
            with pytest.raises(openai.AuthenticationError):
                client.with_options(api_key="guess").chat.completions.create(**request)
    assert running(settings) == ["redis", "postgres"]
