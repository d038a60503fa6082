"""No tool's schema can spoil a request, and arguments are still checked against the schema as it was."""

import asyncio
import json
from dataclasses import replace

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from tests.support.model import WIRES, Fault
from tests.support.model_steps import failure_of, user
from tests.support.model_tool_lists import INTEGER, STRING, awkward_tools, multiplying, of, real_tools, tool
from tests.support.model_tools import flaw_in
from worker.agent.models.step import Endpoint, Request
from worker.agent.models.tool_schemas import Dialect, prepared
from worker.agent.tools.arguments import read_by
from worker.agent.tools.schemas import mismatch

pytestmark = pytest.mark.slow

DIALECTS = {
    ("openai", "gpt"): Dialect(),
    ("anthropic", "claude"): Dialect(claude=True),
    ("openai-chat", "gemini"): Dialect(plain=True),
    ("anthropic", "gemini"): Dialect(plain=True, claude=True),
}


NAMES = st.sampled_from(["a", "b", "type", "properties", "$top", ""])
JUNK = st.sampled_from([None, True, False, -1, 0, 2.5, "", "a", "(", [], {}, ["a", "a", 1], [[]], {"a": 1}])
TYPES = st.sampled_from(["object", "array", "string", "integer", "null", "Dict", ["array", "null"], ["null"]])
REFERENCES = st.sampled_from(
    ["#", "#/$defs/a", "#/$defs/b", "#/properties/a", "#/anyOf/0", "#/none", "x.json"]
)
VALUE_KEYWORDS = st.sampled_from(
    [
        *("type", "enum", "const", "default", "description", "required", "pattern", "format", "minimum"),
        *("minItems", "multipleOf", "$ref", "$id", "$schema", "properties", "items", "anyOf"),
    ]
)


def around(inner):
    keywords = st.one_of(
        st.tuples(st.just("type"), TYPES),
        st.tuples(st.just("$ref"), REFERENCES),
        st.tuples(st.sampled_from(["required", "enum"]), st.lists(NAMES, max_size=2)),
        st.tuples(VALUE_KEYWORDS, JUNK),
        st.tuples(st.sampled_from(["items", "additionalProperties", "not", "if"]), inner),
        st.tuples(st.sampled_from(["allOf", "anyOf", "oneOf", "prefixItems"]), st.lists(inner, max_size=3)),
        *[
            st.tuples(
                st.sampled_from(["properties", "properties", "$defs"]),
                st.dictionaries(NAMES, inner, max_size=3),
            )
        ]
        * 2,
    )
    return st.lists(keywords, min_size=1, max_size=5).map(dict)


SCHEMAS = around(
    st.recursive(st.sampled_from([STRING, INTEGER, {}, True, False, None]), around, max_leaves=12)
)


@settings(
    derandomize=True, max_examples=100, database=None, deadline=None, suppress_health_check=list(HealthCheck)
)
@given(SCHEMAS)
def test_any_schema_once_prepared_passes_every_providers_rules(schema):
    before = json.dumps(schema)
    for (wire, model), dialect in DIALECTS.items():
        assert flaw_in(wire, model, json.dumps(prepared(schema, dialect))) is None
    for arguments in {"a": "1", "b": "[1]"}, {"a": {"a": ["true"]}, "type": 3}:
        assert read_by(schema, arguments).keys() == arguments.keys()
    assert json.dumps(schema) == before


@pytest.mark.parametrize("model", [*(f"{wire}:{name}" for wire, name in WIRES.items()), "gemini-3-pro"])
async def test_awkward_schemas_and_the_tools_of_real_servers_are_all_offered(models, server, model):
    tools = [*real_tools(), *awkward_tools()]
    server.script("hello")
    await models.ask(Endpoint(model, server.url), Request("", [user("hi")], tools))
    [seen] = server.requests
    assert len(tools) == 110 and list(seen.tools) == [each.name for each in tools]


def test_a_schema_that_providers_take_stays_as_it_is():
    for each in real_tools():
        mended = prepared(each.schema, Dialect(claude=True))
        assert mended == {"properties": {}} | each.schema or "'null']" in str(each.schema), each.name


def test_a_union_at_the_top_becomes_one_object_that_tells_of_the_choices():
    by_id = of(["kind", "id"], kind={"const": "id"}, id=INTEGER)
    by_name = of(["kind", "name"], kind={"const": "name"}, name=STRING)
    schema = {"oneOf": [by_id, {"$ref": "#/$defs/named"}], "$defs": {"named": by_name}}
    mended = prepared(schema, Dialect())
    assert mended["properties"] == {"kind": STRING | {"enum": ["id", "name"]}, "id": INTEGER, "name": STRING}
    assert mended["required"] == ["kind"]
    assert '[["kind=id","id"],["kind=name","name"]]' in mended["description"]
    assert mismatch(mended, {"kind": "id"}) is None and mismatch(schema, {"kind": "id"})


def test_what_cannot_stay_a_keyword_is_described():
    schema = of(["$top"], **{"$top": INTEGER, "n": {"anyOf": [INTEGER | {"minimum": 3}, {"type": "null"}]}})
    mended = prepared(schema, Dialect(plain=True, claude=True))
    assert mended["properties"] == {"n": INTEGER | {"description": "(minimum: 3)"}}
    assert 'also needs the field "$top"' in mended["description"]


@pytest.mark.parametrize("dialect", DIALECTS.values())
def test_references_that_multiply_a_schema_are_bounded(dialect):
    assert len(json.dumps(prepared(multiplying(60), dialect))) < 300_000


@pytest.mark.parametrize(
    ("schema", "written", "read"),
    [
        (INTEGER, "50", 50),
        (INTEGER, "50.0", 50),
        ({"type": "number"}, "0.5", 0.5),
        ({"type": "boolean"}, "False", False),
        (STRING, 50, "50"),
        ({"enum": [1, 2]}, "2", 2),
        ({"type": "array", "items": STRING}, '["api-1"]', ["api-1"]),
        ({"type": "array", "items": of(n=INTEGER)}, '["{\\"n\\": \\"1\\"}"]', [{"n": 1}]),
        ({"anyOf": [{"$ref": "#/$defs/count"}, {"type": "null"}]}, "null", None),
        ({"additionalProperties": {"$ref": "#/$defs/count"}}, {"a": "1"}, {"a": 1}),
        *(
            (schema, same, same)
            for schema, same in [
                (STRING, "50"),
                (STRING, 1.1),
                ({}, "50"),
                ({"type": ["string", "integer"]}, "50"),
                ({"anyOf": [INTEGER, {}]}, "50"),
                (INTEGER, "007"),
                (INTEGER, "1.5"),
                (INTEGER, "true"),
                (INTEGER, "1" * 30),
                ({"type": "boolean"}, "1"),
                ({"type": "array"}, "api-1, api-2"),
            ]
        ),
    ],
)
def test_an_argument_is_read_by_its_schema_only_where_that_leaves_no_doubt(schema, written, read):
    found = read_by(of(it=schema) | {"$defs": {"count": INTEGER}}, {"it": written})
    assert json.dumps(found) == json.dumps({"it": read})


def refusing(is_refused, words, status=400):
    def answer(seen):
        for position, (name, each) in enumerate(seen.tools.items()):
            if is_refused(name, each):
                return Fault(status, words.format(name=name, position=position))
        return "hello"

    return answer


WORDINGS = [
    ("Invalid schema for function '{name}'.", 400),
    ("tools.{position}.custom.input_schema: JSON schema is invalid.", 400),
    ("JSON schema conversion failed", 500),
    ("Request contains an invalid argument.", 400),
]
PICKY = [tool("first"), tool("awkward", of(a=STRING | {"pattern": "x"})), tool("last")]


@pytest.mark.parametrize("wording", WORDINGS)
async def test_a_schema_that_only_this_server_refuses_is_made_simpler(ask, server, wording):
    server.default = refusing(lambda _, each: '"pattern"' in json.dumps(each), *wording)
    await ask(tools=PICKY)
    sent = len(server.requests)
    assert (await ask(tools=PICKY))["message"]["text"] == "hello"
    assert len(server.requests) == sent + 1
    assert server.requests[-1].tools["awkward"]["schema"] == of(a=STRING | {"description": '(pattern: "x")'})


@pytest.mark.parametrize("wording", WORDINGS)
async def test_a_tool_that_is_refused_in_any_form_costs_only_itself(models, endpoint, server, wording):
    server.default = refusing(lambda name, _: name == "awkward", *wording)
    request = Request("", [user("hi")], PICKY)
    await asyncio.gather(*(models.ask(endpoint, request) for _ in range(4)))
    assert list(server.requests[-1].tools) == ["first", "last"]
    assert "refused the tool awkward, which is left out" in (await models.tool_problems(endpoint))[-1]


@pytest.mark.parametrize("words", ["qwen3 does not support tools", "The tool call to first has no result."])
async def test_no_tool_is_blamed_for_a_refusal_with_another_cause(models, endpoint, server, words):
    server.default = lambda seen: Fault(400, words) if "qwen3" in words or seen.prompt == "hi" else "OK"
    failure = await failure_of(models.ask(endpoint, Request("", [user("hi")], PICKY)))
    assert words in failure.message
    assert await models.tool_problems(endpoint) == []


async def test_of_too_many_tools_those_of_the_largest_server_give_way(models, endpoint, server):
    tools = [*(tool(f"big{n}") for n in range(140)), tool("small", server="clock"), tool("own", server="lua")]
    server.script("hello")
    await models.ask(endpoint, Request("", [user("hi")], tools))
    kept = 140 if endpoint.model.startswith("anthropic") else 126
    assert list(server.requests[0].tools) == [*(f"big{n}" for n in range(kept)), "small", "own"]
    [problem] = await models.tool_problems(endpoint)
    assert "142 tools" in problem and "`allow`" in problem


async def test_a_servers_lower_limits_are_learnt_from_its_refusals(ask, server):
    def answer(seen):
        if len(seen.tools) > 5:
            return Fault(
                400, f"Maximum tools limit reached. {len(seen.tools)} were provided but the maximum is 5."
            )
        too_long = any(len(each["description"]) > 1024 for each in seen.tools.values())
        return (
            Fault(400, "Invalid 'tools[0].function.description': string too long.") if too_long else "hello"
        )

    server.default = answer
    await ask(tools=[replace(tool(f"t{n}"), description="a" * 2000) for n in range(8)])
    assert [len(each["description"]) for each in server.requests[-1].tools.values()] == [1024] * 5
