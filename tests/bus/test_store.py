"""The `store` and `config` modules."""

import json


async def test_the_store_keeps_values_exactly(bot):
    result = await bot.run(
        """
        local function show(...) print(json.encode({ ... })) end
        store.set("v", { ts = "1602251441.001700", n = 9007199254740993, x = 0.1, list = json.decode("[]") })
        store.set("no", false)
        show(store.get("v"), store.get("no"), store.get("absent") == nil)
        show(store.add("once", 1, 60), store.add("once", 2), store.get("once"))
        show(store.incr("n", 1, 60), store.incr("n", -3), store.incr("n", 0.5))
        for n = 1, 5 do store.push("list", n, { max = 3, ttl = 60 }) end
        show(store.list("list"), store.list("list", { last = 1 }), store.list("absent"))
        store.set("a*1", 1) store.set("ab", 1)
        show(store.scan("a*"), store.delete("ab"), store.delete("ab"))
        show(select(2, pcall(store.incr, "v")), select(2, pcall(store.push, "v", 1)))
        show(select(2, pcall(store.set, "big", ("x"):rep(2^20))))
        """
    )
    *values, wrong_kinds, (too_large,) = map(json.loads, result.lines)
    assert values == [
        [{"ts": "1602251441.001700", "n": 9007199254740993, "x": 0.1, "list": []}, False, True],
        [True, False, 1],
        [1, -2, -1.5],
        [[3, 4, 5], [5], []],
        [["a*1"], True, False],
    ]
    assert all('the key "v" holds' in error for error in wrong_kinds)
    assert "the limit is 1,048,576" in too_large
    lives = {key: await bot.redis.ttl(bot.key(f"store:{key}")) > 0 for key in ("once", "n", "list", "v")}
    assert lives == {"once": True, "n": True, "list": True, "v": False}


async def test_config_reads_its_table_and_only_files_of_the_handlers(bot):
    bot.write(
        "moonbus.toml", '[handlers]\nurl = "https://${WHERE}/x"\nunset = "${NOWHERE}"\ndeploy.env = "prod"'
    )
    bot.write("handlers/prompt.md", "\ufeffBe brief.\r\n".encode("utf-16-le"))
    (bot.folder / "handlers/link").symlink_to(bot.folder / "moonbus.toml")
    result = await bot.run(
        """
        print(config.get("url") == "https://somewhere/x", config.get("url"), config.get("deploy.env"))
        print(config.read("prompt.md") == "Be brief.\\n", config.git().is_repo)
        print(select(3, config.read("../moonbus.toml")), select(3, config.read("link")))
        print(select(2, pcall(config.get, "unset")))
        """,
        WHERE="somewhere",
    )
    assert result.lines[:3] == ["true\thttps://[secret]/x\tprod", "true\tfalse", "denied\tdenied"]
    assert "handlers.unset needs the variable NOWHERE" in result.lines[3]
