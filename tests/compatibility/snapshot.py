"""Writes a namespace of Redis out as JSON, and loads it again on any later day.

A sample is loaded as if the bot had been down for `DOWNTIME` since it was made: waits of 4 minutes are
over, and approvals have 10 of their 15 minutes left. Long timeouts could not stand in for that, because
the shipped deploy's is fixed and a wait for a child lasts a day at most. Only these things change:

- the scores in `timers`, and `t` and `expires` in the journal entries that open a wait, move forward;
- a daily budget's key, which ends in the number of its day, gets today's number;
- a schedule's mark moves a day back, so that it has missed a tick even on the day the sample is made;
- `SLACK_ADDRESS`, in a slash command's response URL, becomes the host and port of the stand-in.

Every other byte is loaded as it was written, old times included. TTLs and idle leases count from the load.
"""

import re
import time

DOWNTIME = 300
DAY = 86400
SLACK_ADDRESS = "slack.invalid"


async def dump(bot):
    keys = {}
    for name in await bot.keys():
        key = bot.key(name)
        kind, ttl = await bot.redis.type(key), await bot.redis.ttl(key)
        if kind != "none":
            keys[name] = {"type": kind, "ttl": ttl if ttl >= 0 else None}
            keys[name]["value"] = await _read(bot.redis, key, kind)
    return keys


async def load(bot, keys, made_at):
    shift = time.time() - DOWNTIME - made_at
    for stored_name, stored in keys.items():
        value = _moved(stored_name, stored["value"], shift)
        for name in _names_today(stored_name):
            await _write(bot.redis, bot.key(name), stored["type"], value)
            if stored["ttl"] is not None:
                await bot.redis.expire(bot.key(name), stored["ttl"])


def _moved(name, value, shift):
    def later(found):
        return f"{found[1]}{float(found[2]) + shift:.6f}"

    if name == "timers":
        return {timer: due + shift for timer, due in value.items()}
    if name.startswith("journal:"):
        return {
            path: re.sub(r'("t":|"expires":)([\d.]+)', later, entry) if path.endswith("/~wait") else entry
            for path, entry in value.items()
        }
    if name.startswith("cron:"):
        return value | {"last": f"{float(value['last']) - DAY:.6f}"}
    return value


def _names_today(name):
    if not re.match(r"budget:\w*per_day:", name):
        return [name]
    today = int(time.time() // DAY)
    return [f"{name.rpartition(':')[0]}:{day}" for day in (today, today + 1)]  # a test may run over midnight


async def _read(redis, key, kind):
    match kind:
        case "string":
            return await redis.get(key)
        case "list":
            return await redis.lrange(key, 0, -1)
        case "set":
            return sorted(await redis.smembers(key))
        case "hash":
            return dict(sorted((await redis.hgetall(key)).items()))
        case "zset":
            return dict(await redis.zrange(key, 0, -1, withscores=True))
        case "stream":
            return await _read_stream(redis, key)
    raise AssertionError(f"{key} is a {kind}")


async def _read_stream(redis, key):
    groups = {}
    for group in await redis.xinfo_groups(key):
        pending = await redis.xpending_range(key, group["name"], "-", "+", 1000)
        groups[group["name"]] = {
            "last_delivered": group["last-delivered-id"],
            "pending": {
                each["message_id"]: {"consumer": each["consumer"], "deliveries": each["times_delivered"]}
                for each in pending
            },
        }
    return {"entries": dict(await redis.xrange(key)), "groups": groups}


async def _write(redis, key, kind, value):
    match kind:
        case "string":
            await redis.set(key, value)
        case "list":
            await redis.rpush(key, *value)
        case "set":
            await redis.sadd(key, *value)
        case "hash":
            await redis.hset(key, mapping=value)
        case "zset":
            await redis.zadd(key, value)
        case "stream":
            await _write_stream(redis, key, value)
        case _:
            raise AssertionError(f"{key} is a {kind}")


async def _write_stream(redis, key, stream):
    for entry, fields in stream["entries"].items():
        await redis.xadd(key, fields, id=entry)
    for name, group in stream["groups"].items():
        await redis.xgroup_create(key, name, group["last_delivered"], mkstream=True)
        for entry, lease in group["pending"].items():
            held = {"idle": DOWNTIME * 1000, "retrycount": lease["deliveries"], "force": True, "justid": True}
            await redis.xclaim(key, name, lease["consumer"], 0, [entry], **held)
