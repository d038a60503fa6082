"""Reading profiles and skills, and what a model inherits from another."""

import pytest

from worker.agent.config.profiles import Profiles
from worker.agent.config.skills import Skill, Skills
from worker.agent.models import endpoints
from worker.agent.models.step import Endpoint
from worker.core.config.file import Config
from worker.core.errors import SetupError
from worker.core.folder import Folder

OURS = "http://127.0.0.1:1"
OTHER = "http://127.0.0.1:2"


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text)
    return path


def load(folder, text):
    profiles = Profiles(
        Config.read(write(folder / "moonbus.toml", text)), Folder(folder / "handlers"), "local:"
    )
    profiles.check_tool_names({"lua": ["restart"], "local": ["shell"]}, [])
    return profiles


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("Be terse.", Skill("Be terse.")),
        ("Be terse.\n---\nStart here.", Skill("Be terse.", "Start here.")),
        (
            "---\nname: x\ntags:\n  - a\n---\nBe terse.\n\n--- \nStart.\n---\nEnd.",
            Skill("Be terse.", "Start.\n---\nEnd."),
        ),
        ("\ufeff---\r\nname: x\r\n---\r\nBe terse.\r\n", Skill("Be terse.")),
        ("---\nOnly an initial part.", Skill("", "Only an initial part.")),
        ("Apply:\n```yaml\na: 1\n---\nb: 2\n```", Skill("Apply:\n```yaml\na: 1\n---\nb: 2\n```")),
    ],
)
def test_a_markdown_skill_splits_at_its_first_rule(tmp_path, text, expected):
    write(tmp_path / "skills/db.md", text)
    assert Skills(Folder(tmp_path), tmp_path).get("db", "test") == expected


def test_skill_folders_are_searched_in_order(tmp_path, monkeypatch):
    monkeypatch.setenv("PONY_SKILLS_DIR", str(tmp_path / "named"))
    for folder, names in (("named", "a"), ("handlers/skills", "ab"), (".pony/skills", "abc")):
        for name in names:
            write(tmp_path / folder / f"{name}.json", f'{{"system_prompt": "{folder}"}}')
    skills = Skills(Folder(tmp_path / "handlers"), tmp_path)
    assert [skills.get(name, "test").system_prompt for name in "abc"] == [
        "named",
        "handlers/skills",
        ".pony/skills",
    ]


@pytest.mark.parametrize(
    ("config", "message"),
    [
        (
            'default_agent = "oncal"\n[profiles.oncall]',
            r'moonbus.toml: default_agent: .*did you mean "oncall"',
        ),
        ("[profiles.a]\nsystem_promt = 'x'", r'moonbus.toml: profiles.a.system_promt: .*"system_prompt"'),
        (
            "[profiles.a]\nskills = ['postgress']",
            r'profiles.a.skills: unknown skill .*did you mean "postgres"',
        ),
        ("[profiles.a]\nskills = ['broken']", r'broken.json: unknown key "system" .*"system_prompt"'),
        (
            "[profiles.a]\ntool_approval = {restrat = true}",
            r'profiles.a.tool_approval: .*did you mean "restart"',
        ),
        ("[profiles.a]\ntools = {local = ['shel']}", r'profiles.a.tools.local: .*did you mean "shell"'),
        ("[profiles.a]\ntools = {mcp = ['time']}", r'profiles.a.tools.mcp: unknown server "time"'),
        ("[budgets]\nper_dya = 5", r'budgets.per_dya: .*did you mean "per_day"'),
    ],
)
def test_a_wrong_name_is_reported_with_its_file_and_the_nearest_right_one(tmp_path, config, message):
    write(tmp_path / "handlers/skills/postgres.md", "x")
    write(tmp_path / "handlers/skills/broken.json", '{"system": "x"}')
    with pytest.raises(SetupError, match=message):
        load(tmp_path, config)


@pytest.mark.parametrize(
    ("base", "model", "expected"),
    [
        (Endpoint("anthropic:a", None, "key"), "b", Endpoint("anthropic:b", None, "key")),
        (Endpoint("llama3", OURS, "key"), "mistral:7b", Endpoint("mistral:7b", OURS, "key")),
        (Endpoint("llama3", OURS, "key"), "openai-chat:b", Endpoint("openai-chat:b", OURS, "key")),
        (Endpoint("llama3", OURS, "key"), "anthropic:b", Endpoint("anthropic:b")),
        (Endpoint("anthropic:a", None, "key"), "groq:b", Endpoint("groq:b")),
    ],
)
def test_a_key_stays_with_its_provider(base, model, expected):
    assert endpoints.with_model(base, model) == expected


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ((None, None, None, None), Endpoint("big", OURS, "key")),
        (("small", None, f"{OURS}/v1/", None), Endpoint("small", OURS, "key")),
        (("small", None, OTHER, None), Endpoint("small", OTHER, None)),
        (("small", "openai", OTHER, "own"), Endpoint("openai-chat:small", OTHER, "own")),
        (("small", "anthropic", None, None), Endpoint("anthropic:small")),
    ],
)
def test_a_subagent_inherits_a_key_only_with_its_url(options, expected):
    assert endpoints.for_subagent(Endpoint("big", OURS, "key"), *options) == expected


def test_null_and_zero_in_a_json_profile_mean_the_default(tmp_path):
    limits = '{"allowed_commands": null, "timeout_seconds": 0, "max_output_bytes": 9}'
    text = f'{{"profiles": {{"a": {{"skills": null, "tools": null, "shell_config": {limits}}}}}}}'
    profile = load(tmp_path, text).all["a"]
    assert (profile.skills, profile.tools.local) == ([], False)
    assert (profile.shell_config.timeout_seconds, profile.shell_config.max_output_bytes) == (30, 9)


def test_a_skill_in_a_subfolder_is_named_by_its_path(tmp_path):
    write(tmp_path / "skills/providers/anthropic.md", "Use XML tags.")
    assert Skills(Folder(tmp_path), tmp_path).get("providers/anthropic", "test") == Skill("Use XML tags.")
