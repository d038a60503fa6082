"""Converts a SmolLM2 or SmolLM3 model from safetensors to an 8-bit GGUF file, without torch."""

import json
import math
import os
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import gguf
import numpy as np
from numpy.typing import NDArray
from rich.console import Console
from rich.progress import track

from worker.core.errors import SetupError

_Q8 = gguf.GGMLQuantizationType.Q8_0
_ROWS_AT_ONCE = 1024  # as floats, the largest matrix of SmolLM3 would take a gigabyte


@dataclass(frozen=True, slots=True)
class _Family:
    architecture: gguf.MODEL_ARCH
    pre_tokenizer: str


# By `model_type` and `vocab_size`. Another family would convert without an error and then talk nonsense.
_FAMILIES = {
    ("llama", 49152): _Family(gguf.MODEL_ARCH.LLAMA, "smollm"),
    ("smollm3", 128256): _Family(gguf.MODEL_ARCH.SMOLLM3, "smaug-bpe"),
}


def read_config(file: Path) -> dict[str, Any]:
    config: dict[str, Any] = json.loads(file.read_bytes())
    if (config.get("model_type"), config.get("vocab_size")) not in _FAMILIES:
        raise SetupError(
            "the repository has no GGUF file, and only SmolLM2 and SmolLM3 are converted; name a GGUF one"
        )
    return config


def convert(config: dict[str, Any], shards: list[Path], target: Path) -> None:
    """The tokenizer's files lie beside the shards. Only one tensor is in memory at a time."""
    family = _FAMILIES[config["model_type"], config["vocab_size"]]
    writer = gguf.GGUFWriter(target, gguf.MODEL_ARCH_NAMES[family.architecture])
    _add_shape(writer, config)
    _add_tokenizer(writer, config, family, shards[0].parent)
    tensors = {name: each for shard in shards for name, each in gguf.SafetensorsLocal(shard).tensors.items()}
    _add_index(writer, gguf.get_tensor_name_map(family.architecture, config["num_hidden_layers"]), tensors)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_ti_data_to_file()
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for name, tensor in track(tensors.items(), "Converting", console=Console(stderr=True), transient=True):
        writer.write_tensor_data(_converted(tensor, heads.get(name.split(".")[-2])))
    writer.close()
    with target.open("rb+") as written:
        os.fsync(written.fileno())


def _add_shape(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])


def _add_tokenizer(writer: gguf.GGUFWriter, config: dict[str, Any], family: _Family, source: Path) -> None:
    tokenizer = json.loads((source / "tokenizer.json").read_bytes())
    ids, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    types = {}
    for added in tokenizer["added_tokens"]:
        ids[added["content"]] = added["id"]
        # llama.cpp hides control tokens from the answer, and `<tool_call>` must show.
        types[added["content"]] = gguf.TokenType.CONTROL if added["special"] else gguf.TokenType.USER_DEFINED
    tokens = sorted(ids, key=ids.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(family.pre_tokenizer)
    writer.add_token_list(tokens)
    writer.add_token_types([types.get(token, gguf.TokenType.NORMAL) for token in tokens])
    writer.add_token_merges([merge if isinstance(merge, str) else " ".join(merge) for merge in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    if template := json.loads((source / "tokenizer_config.json").read_bytes()).get("chat_template"):
        writer.add_chat_template(template)


def _add_index(
    writer: gguf.GGUFWriter, names: gguf.TensorNameMap, tensors: dict[str, gguf.LocalTensor]
) -> None:
    """The file names and sizes every tensor before it holds the first. Vectors stay floats."""
    for name, tensor in tensors.items():
        new_name = names.get_name(name, try_suffixes=(".weight",))
        if new_name is None:
            raise SetupError(f"the tensor {name} is not one of SmolLM's; name a GGUF repository")
        kind = _Q8 if len(tensor.shape) > 1 else gguf.GGMLQuantizationType.F32
        size = math.prod(gguf.quant_shape_to_byte_shape(tensor.shape, kind))
        writer.add_tensor_info(new_name, tensor.shape, np.dtype(np.float32), size, kind)


def _converted(tensor: gguf.LocalTensor, rotated_heads: int | None) -> NDArray[Any]:
    stored = np.asarray(tensor.mmap_bytes())
    if len(tensor.shape) == 1:
        return _floats(stored, tensor.dtype)
    rows = stored.reshape(tensor.shape[0], -1)
    if rotated_heads:
        # llama.cpp rotates neighbouring pairs, where transformers rotates the two halves of a head.
        rows = rows.reshape(rotated_heads, 2, -1, rows.shape[1]).swapaxes(1, 2).reshape(rows.shape)
    quantized = np.empty(gguf.quant_shape_to_byte_shape(tensor.shape, _Q8), np.uint8)
    for first in range(0, len(rows), _ROWS_AT_ONCE):
        some = slice(first, first + _ROWS_AT_ONCE)
        quantized[some] = gguf.quantize(_floats(rows[some], tensor.dtype), _Q8)
    return quantized


def _floats(stored: NDArray[np.uint8], dtype: str) -> NDArray[np.float32]:
    if dtype == "BF16":  # the upper half of a float32; numpy has no such type
        return (stored.view("<u2").astype(np.uint32) << 16).view(np.float32)
    return stored.view({"F16": "<f2", "F32": "<f4"}[dtype]).astype(np.float32)
