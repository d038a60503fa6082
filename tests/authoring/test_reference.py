"""The comments that the reference, the editor's types and `check` are made from tell the truth."""

import re

import pytest

from tests.support.bot import ROOT
from worker.agent.turn.options import AskOptions, SubagentOptions
from worker.checking import api, reference
from worker.core.errors import LuaError
from worker.core.folder import Folder
from worker.lua.program import Program
from worker.lua.state import Meter
from worker.runtime.features import LUA_MODULES

MEMBERS = [member for module in api.modules().values() for member in module.members]


class Host:
    seed, now, print = "seed", 0, print


async def evaluate(tmp_path, source):
    (tmp_path / "a_test.lua").write_text(f'test("it", function(t) error(json.encode({source}), 0) end)')
    program = Program(Folder(tmp_path / "handlers"), LUA_MODULES, print)
    program.load_tests(tmp_path / "a_test.lua")
    with pytest.raises(LuaError) as raised:
        await program.call(program.registered("test")[0].value["fn"], (), Host(), Meter())
    return raised.value.message


def test_the_reference_page_is_up_to_date():
    assert (ROOT / "docs" / "lua-api.md").read_text() == reference.page(), "run `make reference`"


@pytest.mark.parametrize("module", api.modules().values(), ids=lambda module: module.name)
async def test_everything_in_a_module_is_described(tmp_path, module):
    names = f"(function() local a = {{}} for k in pairs({module.name}) do a[#a + 1] = k end return a end)()"
    present = {f"{module.name}.{name}" for name in re.findall(r'"(\w+)"', await evaluate(tmp_path, names))}
    assert present == {member.name for member in module.members} - set(api.DEFINERS)


def test_every_function_has_words_an_example_and_a_type_for_each_parameter():
    for member in MEMBERS:
        assert member.prose, member.name
        if member.parameters is not None:
            assert member.name in member.example
            typed = [parameter.name.rstrip("?") for parameter in member.typed("param")]
            assert typed == re.findall(r"[\w.]+", member.parameters), member.name


async def test_every_option_that_a_function_takes_is_described(tmp_path):
    fillers = {"string": '"/x"', "slack.Target": '"x"', "Event": "{}", "function[]": "{}", "any": "1"}
    in_python = {"agent.ask": AskOptions, "agent.new": SubagentOptions}
    compared = 0
    for member in MEMBERS:
        arguments = []
        for parameter in member.typed("param"):
            described = api.options_of(parameter.type)
            if not described:
                arguments.append(fillers.get(parameter.type, '"x"'))
                continue
            if model := in_python.get(member.name):
                taken = [field.alias or name for name, field in model.model_fields.items()]
            else:
                call = f"{member.name}({', '.join([*arguments, '{ zzzzzzzzzz = 1 }'])})"
                taken = (await evaluate(tmp_path, call)).split("the options are ")[1].split(", ")
            # The posting functions share one type, though only a post can be broadcast.
            assert set(taken) | {"broadcast"} == set(described) | {"broadcast"}, member.name
            compared += 1
    assert compared > 15
