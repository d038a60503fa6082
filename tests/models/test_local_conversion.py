"""A tiny, made-up checkpoint with SmolLM3's architecture, from the Hub's files to llama.cpp's answers."""

import json

import aiohttp
import gguf
import huggingface_hub
import numpy as np
import pytest

from worker.agent.models.address import Address
from worker.agent.models.local.fetch import gguf_file
from worker.agent.models.local.process import LocalServer

WIDTH, VOCABULARY, LAYERS = 64, 128256, 4
CONFIG = {
    "model_type": "smollm3",
    "vocab_size": VOCABULARY,
    "hidden_size": WIDTH,
    "intermediate_size": WIDTH,
    "num_hidden_layers": LAYERS,
    "num_attention_heads": 2,
    "num_key_value_heads": 2,
    "max_position_embeddings": 8192,
    "rms_norm_eps": 1e-6,
    "rope_theta": 5e6,
    "bos_token_id": VOCABULARY - 3,
    "eos_token_id": VOCABULARY - 2,
}
MATRICES = [f"self_attn.{name}_proj" for name in "qkvo"] + [f"mlp.{n}_proj" for n in ("gate", "up", "down")]


def tokenizer():
    added = {"<|im_start|>": True, "<|im_end|>": True, "<tool_call>": False}
    tokens = [*map(chr, range(33, 127)), *map(chr, range(161, 324)), "ab"]  # bytes, as GPT-2 spells them
    tokens += [f"filler{number}" for number in range(VOCABULARY - len(added) - len(tokens))]
    return {
        "model": {"vocab": {token: id for id, token in enumerate(tokens)}, "merges": [["a", "b"]]},
        "added_tokens": [
            {"id": id, "content": token, "special": added[token]}
            for id, token in enumerate(added, len(tokens))
        ],
    }


def write_shard(file, tensors):
    header, content = {}, b""
    for name, weights in tensors.items():
        stored = (weights.view(np.uint32) >> 16).astype("<u2").tobytes()
        span = [len(content), len(content) + len(stored)]
        header[name] = {"dtype": "BF16", "shape": weights.shape, "data_offsets": span}
        content += stored
    index = json.dumps(header).encode()
    file.write_bytes(len(index).to_bytes(8, "little") + index + content)


@pytest.fixture(scope="module")
def weights():
    shapes = {"embed_tokens": (VOCABULARY, WIDTH), "norm": (WIDTH,)}
    for layer in range(LAYERS):
        shapes |= {f"layers.{layer}.{name}": (WIDTH, WIDTH) for name in MATRICES}
        shapes |= {f"layers.{layer}.{name}_layernorm": (WIDTH,) for name in ("input", "post_attention")}
    chance = np.random.default_rng(0)
    return {f"model.{name}.weight": chance.random(shape, np.float32) - 0.5 for name, shape in shapes.items()}


@pytest.fixture(scope="module")
def converted(weights, tmp_path_factory):
    hub, tensors = tmp_path_factory.mktemp("hub"), list(weights.items())
    write_shard(hub / "model-00001-of-00002.safetensors", dict(tensors[:20]))
    write_shard(hub / "model-00002-of-00002.safetensors", dict(tensors[20:]))
    for name, content in {"config": CONFIG, "tokenizer": tokenizer(), "tokenizer_config": {}}.items():
        (hub / f"{name}.json").write_text(json.dumps(content))
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_CACHE_HOME", str(tmp_path_factory.mktemp("cache")))
        patch.setattr(huggingface_hub, "list_repo_files", lambda _: [file.name for file in hub.iterdir()])
        patch.setattr(huggingface_hub, "hf_hub_download", lambda _, name: hub / name)
        return gguf_file("made-up/tiny")


def test_the_weights_of_every_shard_survive_with_their_rotary_halves_interleaved(weights, converted):
    content = converted.read_bytes()  # `gguf.GGUFReader` would take many seconds over the vocabulary

    def holds(matrix):
        as_stored = (matrix.view(np.uint32) & 0xFFFF0000).view(np.float32)
        return gguf.quantize(as_stored, gguf.GGMLQuantizationType.Q8_0).tobytes() in content

    interleaved = [head + half + row for head in (0, 32) for row in range(16) for half in (0, 16)]
    assert holds(weights["model.embed_tokens.weight"])
    assert holds(weights["model.layers.3.self_attn.v_proj.weight"])
    assert holds(weights["model.layers.3.self_attn.q_proj.weight"][interleaved])


async def test_llama_cpp_runs_it_without_thinking_and_keeps_earlier_tool_calls(converted):
    call = {"id": "1", "type": "function", "function": {"name": "get", "arguments": '{"id": 7}'}}
    request = {
        "messages": [
            {"role": "user", "content": "Look it up."},
            {"role": "assistant", "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "1", "content": "mitigated"},
        ],
        "tools": [
            {"type": "function", "function": {"name": "get", "description": "Finds it.", "parameters": {}}}
        ],
    }
    server = LocalServer(Address("local", str(converted)))
    try:
        served = await server.served()
        headers = {"Authorization": f"Bearer {served.key}"}
        async with aiohttp.ClientSession(served.url.removesuffix("/v1"), headers=headers) as http:
            prompt = (await (await http.post("/apply-template", json=request)).json())["prompt"]
            answer = await (await http.post("/tokenize", json={"content": "<tool_call>"})).json()
    finally:
        await server.close()
    assert "Finds it." in prompt and '<tool_call>\n{"name": "get", "arguments": {"id": 7}}' in prompt
    assert "mitigated" in prompt and prompt.endswith("assistant\n<think>\n\n</think>\n")
    assert answer["tokens"] == [VOCABULARY - 1]
