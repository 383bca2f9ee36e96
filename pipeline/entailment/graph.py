"""Write a DeBERTa-v3 classifier as an ONNX graph, straight from its weights, so that nothing needs torch.

The graph reads one unpadded sequence, so an answer never depends on what else was asked with it.
"""

import json
import math
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import TensorProto, helper, numpy_helper
from safetensors.numpy import load_file

# Weights and activations get a scale for each block. With one scale for a whole tensor, as in ordinary dynamic
# quantization, a few very large activations would leave no precision for the rest.
QUANTIZED_BLOCK = 32
INT8_ARITHMETIC = 4
RUNTIME_DOMAIN = "com.microsoft"


def write_graph(source: Path, destination: Path) -> None:
    """Write the graph, and beside it a file of weights that the runtime maps into memory."""
    config = json.loads((source / "config.json").read_text(encoding="utf-8"))
    model = _Classifier(config, load_file(source / "model.safetensors")).build()
    onnx.save_model(model, destination, save_as_external_data=True, location=destination.with_suffix(".data").name)


class _Classifier:
    def __init__(self, config: dict[str, Any], weights: dict[str, NDArray[Any]]) -> None:
        self._weights = weights
        self._layers: int = config["num_hidden_layers"]
        self._heads: int = config["num_attention_heads"]
        self._width: int = config["hidden_size"]
        self._epsilon: float = config["layer_norm_eps"]
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[TensorProto] = []

    def build(self) -> onnx.ModelProto:
        words = self._constant(self._weights["deberta.embeddings.word_embeddings.weight"])
        hidden = self._node("Cast", self._node("Gather", words, "tokens"), to=TensorProto.FLOAT)
        hidden = self._normalize(hidden, "deberta.embeddings.LayerNorm")
        for number in range(self._layers):
            hidden = self._layer(hidden, f"deberta.encoder.layer.{number}")
        first_token = self._node("Gather", hidden, self._integers(0))
        pooled = self._node("Gelu", self._exact_linear(first_token, "pooler.dense"))
        probabilities = self._node("Softmax", self._exact_linear(pooled, "classifier"))
        inputs = [
            helper.make_tensor_value_info("tokens", TensorProto.INT64, ["length"]),
            helper.make_tensor_value_info("buckets", TensorProto.INT64, ["buckets_in_use"]),
            helper.make_tensor_value_info("bucket_of_pair", TensorProto.INT64, [self._heads, "length", "length"]),
            helper.make_tensor_value_info("bucket_of_reverse", TensorProto.INT64, [self._heads, "length", "length"]),
        ]
        output = helper.make_tensor_value_info(probabilities, TensorProto.FLOAT, [1, "labels"])
        return helper.make_model(
            helper.make_graph(self._nodes, "entailment", inputs, [output], self._constants),
            opset_imports=[helper.make_opsetid("", 20), helper.make_opsetid(RUNTIME_DOMAIN, 1)],
            ir_version=9,
        )

    def _layer(self, hidden: str, name: str) -> str:
        attended = self._linear(self._attention(hidden, f"{name}.attention.self"), f"{name}.attention.output.dense")
        hidden = self._normalize(self._node("Add", attended, hidden), f"{name}.attention.output.LayerNorm")
        widened = self._node("Gelu", self._linear(hidden, f"{name}.intermediate.dense"))
        narrowed = self._linear(widened, f"{name}.output.dense")
        return self._normalize(self._node("Add", narrowed, hidden), f"{name}.output.LayerNorm")

    def _attention(self, hidden: str, name: str) -> str:
        """A score is the sum of three: content to content, content to position and position to content."""
        query, key, value = (self._by_head(hidden, f"{name}.{part}_proj") for part in ("query", "key", "value"))
        content = self._node("MatMul", query, self._node("Transpose", key, perm=[0, 2, 1]))
        to_position = self._position_scores(query, f"{name}.key_proj", "bucket_of_pair")
        from_position = self._position_scores(key, f"{name}.query_proj", "bucket_of_reverse")
        scores = self._node("Sum", content, to_position, self._node("Transpose", from_position, perm=[0, 2, 1]))
        scale = self._constant(np.array(1 / math.sqrt(3 * self._width / self._heads), np.float32))
        context = self._node("MatMul", self._node("Softmax", self._node("Mul", scores, scale)), value)
        return self._node("Reshape", self._node("Transpose", context, perm=[1, 0, 2]), self._integers(-1, self._width))

    def _by_head(self, hidden: str, name: str) -> str:
        split = self._node("Reshape", self._linear(hidden, name), self._integers(0, self._heads, -1))
        return self._node("Transpose", split, perm=[1, 0, 2])

    def _position_scores(self, content: str, projection: str, choice: str) -> str:
        """Positions are projected here, once. A run picks out the few that its length needs."""
        weight, bias = self._parameters(projection)
        projected = self._positions() @ weight.T + bias
        table = projected.reshape(len(projected), self._heads, -1).transpose(1, 0, 2)
        in_use = self._node("Gather", self._constant(table), "buckets", axis=1)
        scores = self._node("MatMul", content, self._node("Transpose", in_use, perm=[0, 2, 1]))
        return self._node("GatherElements", scores, choice, axis=2)

    def _positions(self) -> NDArray[np.float32]:
        embedded = self._weights["deberta.encoder.rel_embeddings.weight"].astype(np.float32)
        centred = embedded - embedded.mean(axis=1, keepdims=True)
        weight, bias = self._parameters("deberta.encoder.LayerNorm")
        spread = np.sqrt(centred.var(axis=1, keepdims=True) + self._epsilon)
        return np.asarray(centred / spread * weight + bias, np.float32)

    def _linear(self, hidden: str, name: str) -> str:
        weight, bias = self._parameters(name)
        outputs, inputs = weight.shape
        blocks = weight.reshape(outputs, -1, QUANTIZED_BLOCK)
        scales = np.maximum(np.abs(blocks).max(axis=2) / 127, np.finfo(np.float32).tiny)
        quantized = (np.rint(blocks / scales[..., None]) + 128).astype(np.uint8)
        product = self._node(
            "MatMulNBits",
            hidden,
            self._constant(quantized),
            self._constant(scales),
            domain=RUNTIME_DOMAIN,
            K=inputs,
            N=outputs,
            bits=8,
            block_size=QUANTIZED_BLOCK,
            accuracy_level=INT8_ARITHMETIC,
        )
        return self._node("Add", product, self._constant(bias))

    def _exact_linear(self, hidden: str, name: str) -> str:
        return self._node("Gemm", hidden, *map(self._constant, self._parameters(name)), transB=1)

    def _normalize(self, hidden: str, name: str) -> str:
        parameters = map(self._constant, self._parameters(name))
        return self._node("LayerNormalization", hidden, *parameters, epsilon=self._epsilon)

    def _parameters(self, name: str) -> tuple[NDArray[np.float32], NDArray[np.float32]]:
        return self._weights[f"{name}.weight"].astype(np.float32), self._weights[f"{name}.bias"].astype(np.float32)

    def _integers(self, *values: int) -> str:
        return self._constant(np.array(values, np.int64))

    def _constant(self, array: NDArray[Any]) -> str:
        name = f"constant_{len(self._constants)}"
        self._constants.append(numpy_helper.from_array(array, name))
        return name

    def _node(self, operator: str, *inputs: str, **attributes: Any) -> str:
        output = f"{operator}_{len(self._nodes)}"
        self._nodes.append(helper.make_node(operator, inputs, [output], **attributes))
        return output
