"""The user with the least rights, made from the very lines that the manual gives."""

import re

from tests.support.bot import ROOT

LOGIN = "moonbus:a-long-password@"


async def add_user(server, namespace, *, in_cluster=False):
    plain, cluster = re.findall(
        r"```\n(ACL SETUSER .*?)\n```", (ROOT / "docs/redis.md").read_text(), re.DOTALL
    )
    for command in (plain, cluster) if in_cluster else (plain,):
        command = command.replace("PASSWORD", "a-long-password").replace("{moonbus}", f"{{{namespace}}}")
        await server.client.execute_command(*command.split())


async def denials(server):
    """Bar the library's attempt to tell the server its name, which it does not mind being refused."""
    log = await server.client.acl_log()
    return [entry["object"] for entry in log if not entry["object"].startswith("client")]
