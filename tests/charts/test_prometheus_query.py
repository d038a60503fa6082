"""The query tool against a real Prometheus."""

import json

import pytest

from tests.support.model import Answer

pytestmark = pytest.mark.slow


async def results_of(bot, model, *calls):
    bot.ship("prometheus.lua")
    model.script(Answer(calls=[("prometheus_query", arguments) for arguments in calls]), "Done.")
    await bot.run('assert(agent.ask(nil, "Look."))')
    return model.requests[-1].results


async def test_every_kind_of_result_reaches_the_model(bot, model, prometheus):
    config = f'[handlers.prometheus]\nurl = "http://{prometheus}/"\n[http]\nallow = ["{prometheus}"]'
    bot.write("moonbus.toml", config)
    now, course, scalar, matrix, many, none, wrong = await results_of(
        bot,
        model,
        {"query": 'up{job=~"self|a&b=c#"} + 1'},
        {"query": "up", "minutes": 1},
        {"query": "0/0"},
        {"query": "up[1h]"},
        {"query": '{job="self"}'},
        {"query": "absent_metric"},
        {"query": "rate(up"},
    )
    assert json.loads(now) == {"series": [{"labels": {"instance": prometheus, "job": "self"}, "value": "2"}]}
    assert json.loads(course)["series"][0]["values"][-1].endswith(" 1")
    assert json.loads(scalar) == {"value": "NaN"}
    assert len(json.loads(matrix)["series"][0]["values"]) > 1
    assert len(json.loads(many)["series"]) == 20 and json.loads(many)["series_left_out"] > 100
    assert "No series match" in none and "parse error" in wrong

    bot.write("moonbus.toml", config.partition("[http]")[0])
    (refusal,) = await results_of(bot, model, {"query": "up"})
    assert "[http] allow" in refusal
