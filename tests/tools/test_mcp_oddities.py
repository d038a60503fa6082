"""Listings and results as servers really send them."""

import json
import sys
from base64 import b64encode
from pathlib import Path

import pytest
from structlog.testing import capture_logs

from tests.support.model_images import picture
from tests.tools.test_mcp import connected, use
from worker.core.errors import Failure
from worker.core.tool import WithImages

OBJECT = {"type": "object"}
LISTING = [
    {"name": "echo", "inputSchema": OBJECT, "outputSchema": OBJECT | {"required": ["never_there"]}},
    {"name": "empty_schema", "inputSchema": {}, "annotations": {"readOnlyHint": True}},
    {"name": "no_schema"},
    {"name": "untyped", "inputSchema": {"properties": {"pod": {"type": "string"}}, "required": None}},
    {"name": "odd_extras", "inputSchema": OBJECT, "outputSchema": {"type": "array"}, "annotations": "none"},
    {"name": "takes_a_list", "inputSchema": {"type": "array"}},
    {"name": "schema_as_text", "inputSchema": "{}"},
    {"inputSchema": OBJECT},
    None,
]
PODS = {"pods": ["api-1", "api-2"], "ready": 1}


def texts(*each):
    return [{"type": "text", "text": text} for text in each]


@pytest.fixture(scope="module")
async def started():
    arguments = [str(Path(__file__).with_name("mcp_by_hand.py")), json.dumps(LISTING)]
    async with connected(odd={"command": sys.executable, "args": arguments}) as servers:
        yield servers


async def test_a_malformed_tool_is_mended_or_costs_only_itself(started):
    tools = {tool.name: tool for tool in await started.tools()}
    assert list(tools) == ["echo", "empty_schema", "no_schema", "odd_extras", "untyped"]
    assert tools["empty_schema"].schema == tools["no_schema"].schema == OBJECT
    assert tools["empty_schema"].read_only
    assert tools["untyped"].schema == OBJECT | {"properties": {"pod": {"type": "string"}}}
    assert await use(started, "no_schema", result={"content": texts("called")}) == "called"


async def test_a_tool_that_is_left_out_is_named_once(started):
    with capture_logs() as logs:
        async with connected(odd=started.all[0].table.model_dump()) as servers:
            await use(servers, "echo", result={"content": []})
    [line] = [each["event"] for each in logs if "takes_a_list" in each["event"]]
    assert "malformed and left out: inputSchema.type" in line


@pytest.mark.parametrize(
    ("content", "structured", "expected"),
    [
        (["Found 2 pods."], PODS, 'Found 2 pods.\n{"pods":["api-1","api-2"],"ready":1}'),
        ([], PODS, '{"pods":["api-1","api-2"],"ready":1}'),
        ([], {"pods": []}, '{"pods":[]}'),
        ([json.dumps(PODS, indent=1)], PODS, json.dumps(PODS, indent=1)),
        (["Found 2 pods.", json.dumps(PODS)], PODS, "Found 2 pods.\n" + json.dumps(PODS)),
        (["42"], {"result": "42"}, "42"),
        (["42"], {"result": 42}, "42"),
        (["api-1", "api-2"], {"result": ["api-1", "api-2"]}, "api-1\napi-2"),
        (['{"id": 1}', '{"id": 2}'], {"result": [{"id": 1}, {"id": 2}]}, '{"id": 1}\n{"id": 2}'),
    ],
)
async def test_structured_data_reaches_the_model_once(started, content, structured, expected):
    result = {"content": texts(*content), "structuredContent": structured}
    assert await use(started, "echo", result=result) == expected


async def test_an_error_keeps_its_data(started):
    result = {"content": texts("Refused."), "structuredContent": {"retry_in": 5, "a": 1}, "isError": True}
    with pytest.raises(Failure, match=r'Refused.\n\{"retry_in":5'):
        await use(started, "echo", result=result)


async def test_images_are_passed_on_and_other_bytes_are_named(started):
    png = picture("PNG")
    encoded = b64encode(png).decode()
    content = [
        *texts("The panel."),
        {"type": "image", "mimeType": "image/png", "data": encoded},
        {"type": "resource", "resource": {"uri": "panel://2", "mimeType": "image/png", "blob": encoded}},
        {"type": "image", "mimeType": "image/png", "data": "cut"},
        {"type": "audio", "mimeType": "audio/wav", "data": encoded},
    ]
    text = "The panel.\n[image/png, not shown]\n[audio/wav, not shown]"
    assert await use(started, "echo", result={"content": content}) == WithImages(text, [png, png])
