"""The Lua tests beside this file. `moonbus test` gives them a clock to move, and replays each run."""

import re
from pathlib import Path

import pytest

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("file", sorted(Path(__file__).parent.glob("*_test.lua")), ids=lambda file: file.stem)
async def test_in_moonbus_test(bot, file):
    source = file.read_text()
    bot.write(f"handlers/tests/{file.name}", source)
    result = await bot.moonbus("test", check=False)
    count = len(re.findall(r"^test\(", source, re.MULTILINE))
    assert result.lines[-1:] == [f"{count} passed"], result.stdout + result.stderr
