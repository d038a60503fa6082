"""`moonbus login` and `moonbus logout`."""

import sys

from worker.cli.output import print_text
from worker.core.config.settings import Settings
from worker.operations import logins
from worker.operations.connect import open_bus


async def login(settings: Settings, name: str) -> None:
    def show(url: str) -> None:
        where = (
            "any browser; the gateway must be running" if settings.public_url else "a browser on this machine"
        )
        print_text(
            f"Log in to {name} with the account that everybody is to use. Open this in {where}:\n\n{url}\n"
        )
        sys.stdout.flush()

    async with open_bus(settings, may_start=True) as bus:
        tools = await logins.log_in(bus, logins.shared_account(settings, bus, name), show)
    print_text(f"Logged in to {name}; tools offered: {len(tools)}.")


async def logout(settings: Settings, name: str) -> None:
    async with open_bus(settings, may_start=True) as bus:
        revoked = await logins.log_out(bus, logins.shared_account(settings, bus, name))
    if revoked is None:
        return print_text(f"There was no login to {name}.")
    remark = "" if revoked else " It did not revoke the tokens, so remove moonbus's access there too."
    return print_text(f"Logged out of {name}.{remark}")
