"""Which model, server and key a name leads to. No request is made here."""

import os
import sys

import pytest

from worker.agent.models import Models
from worker.agent.models.address import Address, locate
from worker.agent.models.local.fetch import choose
from worker.agent.models.step import Endpoint
from worker.core.config.settings import Settings
from worker.core.errors import SetupError

URL = "http://127.0.0.1:1"


@pytest.fixture(autouse=True)
def no_provider_is_set(monkeypatch):
    for name in list(os.environ):
        if name.endswith(("_API_KEY", "_BASE_URL", "MOONBUS_MODEL")):
            monkeypatch.delenv(name)


def test_the_default_follows_the_setting_then_the_keys_then_is_the_small_model(monkeypatch):
    models = Models(Settings())
    assert "only for trying things out" in models.describe(Endpoint(models.default))
    for variable, value, prefix in [
        ("OPENAI_API_KEY", "k", "openai:"),
        ("ANTHROPIC_API_KEY", "k", "anthropic:"),
        ("MOONBUS_MODEL", "groq:x", "groq:"),
    ]:
        monkeypatch.setenv(variable, value)
        assert Models(Settings()).default.startswith(prefix)


@pytest.mark.parametrize(
    ("model", "base_url", "expected"),
    [
        ("qwen3", URL, Address("openai-chat", "qwen3", f"{URL}/v1")),
        ("mistral:7b", f"{URL}/v1/", Address("openai-chat", "mistral:7b", f"{URL}/v1")),
        (
            "ollama:qwen3:8b",
            f"{URL}/v1beta/openai",
            Address("openai-chat", "qwen3:8b", f"{URL}/v1beta/openai"),
        ),
        (" Anthropic: claude ", f"{URL}/v1", Address("anthropic", "claude", URL)),
    ],
)
def test_a_base_url_is_completed_and_never_gets_the_key_of_another_server(
    monkeypatch, model, base_url, expected
):
    monkeypatch.setenv("OPENAI_API_KEY", "for-openai")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "for-anthropic")
    assert locate(Endpoint(model, base_url)) == expected


def test_a_compatible_server_needs_no_key(monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", f"{URL}/v1")
    assert Models(Settings()).describe(Endpoint("openai-chat:qwen3")) == "openai-chat:qwen3 at 127.0.0.1:1"


@pytest.mark.parametrize(
    ("endpoint", "message"),
    [
        (Endpoint("anthropic:claude-sonnet-5-5"), "set ANTHROPIC_API_KEY"),
        (Endpoint("openai-chat:x"), "set OPENAI_API_KEY, or OPENAI_BASE_URL"),
        (Endpoint("openai-chta:x"), 'did you mean "openai-chat"'),
        (Endpoint("nobody:x"), 'unknown provider "nobody"'),
        (Endpoint("antropic:x"), 'unknown provider "antropic" .did you mean "anthropic"'),
        (Endpoint("claude-sonnet-5-5"), '"anthropic:claude-sonnet-5-5"'),
        (Endpoint("test"), "no provider is named"),
        (Endpoint("openai:"), "the name is empty"),
        (Endpoint("x", "localhost:8080"), "base_url must be a URL"),
        (Endpoint("x", URL, "“key”"), "copy it again"),
        (Endpoint("local:models/absent.gguf"), "no such file"),
    ],
)
async def test_a_model_that_cannot_work_is_one_line_that_says_what_to_do(endpoint, message):
    models = Models(Settings())
    with pytest.raises(SetupError, match=message) as checked:
        models.check(endpoint)
    with pytest.raises(SetupError, match=message) as prepared:
        await models.prepare(endpoint)
    await models.close()
    assert "\n" not in f"{checked.value}{prepared.value}"


async def test_the_missing_key_of_another_provider_is_named():
    with pytest.raises(SetupError, match=r"^.*DEEPSEEK_API_KEY.*$"):
        await Models(Settings()).prepare(Endpoint("deepseek:x"))


def test_the_check_accepts_every_model_that_pydantic_ai_lists(monkeypatch):
    from pydantic_ai.models import known_model_names

    monkeypatch.setenv("OPENAI_API_KEY", "k")
    monkeypatch.setenv("ANTHROPIC_API_KEY", "k")
    models, prefixes = Models(Settings()), {name.split(":")[0] for name in known_model_names() if ":" in name}
    assert len(prefixes) > 10
    for prefix in prefixes:
        models.check(Endpoint(f"{prefix}:x"))


def test_the_default_models_are_ones_that_the_sdks_list(monkeypatch):
    from anthropic.types import Model
    from openai.types import ChatModel

    for variable, listed in (("OPENAI_API_KEY", ChatModel), ("ANTHROPIC_API_KEY", Model)):
        monkeypatch.setenv(variable, "k")
        assert repr(Models(Settings()).default.partition(":")[2]) in repr(listed)


@pytest.mark.slow
@pytest.mark.parametrize("command", ["worker", "dev"])
async def test_a_wrong_model_stops_the_start_in_one_line(bot, command):
    result = await bot.moonbus(command, check=False, MOONBUS_MODEL="antropic:claude")
    (line,) = result.stderr.splitlines()
    assert result.code != 0 and "MOONBUS_MODEL" in line and 'did you mean "anthropic"' in line


@pytest.mark.slow
async def test_a_worker_names_its_model_and_warns_of_others_without_importing_an_sdk(bot):
    bot.write("moonbus.toml", '[profiles.spare]\nfallback_model = "grok:x"')
    log = (await bot.burst(MOONBUS_MODEL=None, PYTHONPROFILEIMPORTTIME=1)).stderr
    assert "only for trying things out" in log and "profiles.spare.fallback_model" in log
    imported = {line.rpartition("|")[2].strip() for line in log.splitlines()}
    assert "lupa" in imported and not imported & {"openai", "anthropic", "pydantic_ai", "huggingface_hub"}


@pytest.mark.slow
@pytest.mark.parametrize(("work", "asks"), [('agent.ask(nil, "Well?")', True), ('store.incr("n")', False)])
async def test_a_ready_worker_has_the_sdk_loaded_if_its_handlers_ask(bot, work, asks):
    bot.write("handlers/tick.lua", f'bus.on("tick", function() {work} end)')
    worker = await bot.start("worker", PYTHONPROFILEIMPORTTIME=1)
    assert ("openai" in {line.rpartition("|")[2].strip() for line in worker.output.splitlines()}) == asks


async def test_without_the_local_extra_the_error_names_it(monkeypatch):
    monkeypatch.setitem(sys.modules, "xllamacpp", None)
    with pytest.raises(SetupError, match='the "local" extra'):
        await Models(Settings()).prepare(Endpoint("local:"))


def test_a_repository_yields_one_quantisation_with_all_its_shards():
    shards = ["m-Q8_0-00001-of-00002.gguf", "m-Q8_0-00002-of-00002.gguf"]
    files = ["README.md", "m-F16.gguf", "mmproj-Q4_K_M.gguf", "m-Q4_K_M.gguf", *shards]
    assert choose(files, None) == ["m-Q4_K_M.gguf"]
    assert choose(files, "q8_0") == shards
    assert choose(["model.safetensors"], None) == []
    with pytest.raises(SetupError, match=r"has: m-F16\.gguf"):
        choose(files, "Q2")
