"""Replay takes the path that the first attempt took, or says that it cannot."""

import random

from tests.support.bot import eventually

STEPS = (
    "note(store.incr(event.id .. ':n', math.random(9)))",
    "note(os.time(), math.random())",
    "for key in pairs({ a = 1, b = 2, [true] = 3, [1.5] = 4, c = 5 }) do note(key, tostring({})) end",
    "note(store.push(event.id .. ':list', #notes))",
    "note(pcall(store.incr, 'a list'))",
    "note(select(2, http.get('http://refused.invalid')))",
    "bus.sleep(0.2)",
)


def program(dice, depth=0):
    lines = [dice.choice(STEPS) for _ in range(dice.randint(1, 5))]
    if depth < 2 and dice.random() < 0.6:
        branches = ", ".join(
            f"noting(function(note, notes) {program(dice, depth + 1)} end)" for _ in range(3)
        )
        options = dice.choice(["nil", "{ timeout = 60 }"])
        lines.insert(dice.randint(0, len(lines)), f"note(bus.parallel({{ {branches} }}, {options}))")
    return "\n".join(lines)


async def test_any_program_sees_the_same_values_when_it_is_replayed(bot):
    count = 40
    for seed in range(count):
        bot.write(
            f"handlers/{seed}.lua",
            """
            local function noting(body)
              return function()
                local notes = {}
                body(function(...) notes[#notes + 1] = json.encode({ ... }) end, notes)
                return table.concat(notes)
              end
            end
            bus.on("SEED", function(event)
              local notes = noting(function(note, notes) PROGRAM end)()
              store.set(event.id .. ":first", notes)
              bus.sleep(0.3)
              store.push("both", { store.get(event.id .. ":first"), notes })
            end)
            """.replace("SEED", f"p{seed}").replace("PROGRAM", program(random.Random(seed))),
        )
    await bot.redis.rpush(bot.key("store:a list"), 1)
    for _ in range(2):
        await bot.start("worker", wait=False)
    for seed in range(count):
        await bot.send(f"p{seed}")

    async def all_ended():
        return await bot.redis.llen(bot.key("store:both")) + len(await bot.dead()) == count

    await eventually(all_ended)
    assert await bot.dead() == []
    for first, replayed in await bot.stored("both"):
        assert replayed == first


async def test_a_revoked_run_that_takes_another_path_is_a_dead_letter_before_it_does_anything(bot):
    changes = {
        "inserted": ("bus.sleep(99)", "store.incr('wrong') bus.sleep(99)"),
        "replaced": ("store.incr('a') bus.sleep(99)", "bus.sleep(99)"),
        "retargeted": ("store.incr('a') bus.sleep(99)", "store.incr('wrong') bus.sleep(99)"),
        "nested": ("bus.parallel({ function() bus.sleep(99) end })", "bus.parallel({ wrong })"),
        "shortened": ("store.incr('a') bus.sleep(99)", "store.incr('a')"),
        "emptied": ("bus.sleep(99)", ""),
        "branch": ("bus.parallel({ function() bus.sleep(99) end })", "bus.parallel({ os.time }) wrong()"),
    }

    def write(version):
        lines = [f'bus.on("{name}", function() {each[version]} end)' for name, each in changes.items()]
        bot.write("handlers/main.lua", "\n".join(["local function wrong() store.incr('wrong') end", *lines]))

    write(0)
    for name in changes:
        await bot.send(name)
    await bot.burst()
    write(1)
    (old,) = (await bot.moonbus("releases", "list", "--json")).json()
    await bot.burst()
    await bot.moonbus("releases", "revoke", old["id"])
    await bot.redis.zadd(
        bot.key("timers"), dict.fromkeys(await bot.redis.zrange(bot.key("timers"), 0, -1), 0)
    )
    await bot.burst()

    errors = {letter["handler"].removeprefix("main.lua:"): letter["error"] for letter in await bot.dead()}
    assert "effect 1: it was bus.sleep and is now store.incr" in errors["inserted"]
    assert "effect 1: it was store.incr and is now bus.sleep" in errors["replaced"]
    assert "store.incr acts on something else" in errors["retargeted"]
    assert "effect 1:bus.parallel/1/1: it was bus.sleep" in errors["nested"]
    assert "effect 2: it was bus.sleep, and the run now ends before it" in errors["shortened"]
    assert "effect 1: it was bus.sleep, and the run now ends before it" in errors["emptied"]
    assert "effect 1:bus.parallel/1/1: it was bus.sleep, and the run now ends" in errors["branch"]
    assert await bot.stored("wrong") is None
