"""Makes the README's picture from the sample bot: `python -m tests.console.screenshot`."""

import asyncio
import io
import tempfile
from pathlib import Path

from PIL import Image

from tests.console.sample_bot import TROUBLE, ask, roll_checkout_back, sample_office
from tests.support.bot import ROOT
from tests.support.browser import chromium, watched_page
from tests.support.console import Console
from tests.support.redis_server import VOLATILE, RedisServer
from tests.support.slack_events import mention

PICTURE = ROOT / "docs/images/console.png"


async def main(folder):
    async with (
        RedisServer(folder / "redis", *VOLATILE) as redis,
        sample_office(folder / "bot", redis, MOONBUS_NAMESPACE="example-shop") as office,
        chromium() as browser,
        watched_page(browser, viewport={"width": 1200, "height": 660}, device_scale_factor=1.5) as page,
    ):
        await ask(office, mention("Hello"), "Hello.")  # the first turn loads the model's library
        await roll_checkout_back(office, pace=0.12, thinking_seconds=6)
        await (await Console.start(office.bot)).open(page, "/runs")
        await page.get_by_role("link", name=TROUBLE).click()
        await page.wait_for_load_state()
        await page.mouse.move(0, 0)
        picture = Image.open(io.BytesIO(await page.screenshot(caret="initial")))
    PICTURE.parent.mkdir(exist_ok=True)
    picture.quantize(256, dither=Image.Dither.NONE).save(PICTURE, optimize=True)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as temporary:
        asyncio.run(main(Path(temporary)))
