"""Turns a template and plain data into a page. All data passes the `Screen` on the way."""

import time
from collections import ChainMap
from collections.abc import Sequence

from aiohttp import web
from jinja2 import ChoiceLoader, Environment, FileSystemLoader, PackageLoader, PrefixLoader, StrictUndefined

from worker import __version__
from worker.bus.client import Bus
from worker.console import charts, formats
from worker.console.screening import HIDDEN, Screen
from worker.console.section import Section
from worker.console.waterfall import Waterfall
from worker.core.config.settings import Settings
from worker.core.data import Json

BUS = web.AppKey("bus", Bus)
MADE_UP = web.AppKey("made_up", ChainMap[str, str])
TEMPLATES = web.AppKey("templates", Environment)


def load_templates(settings: Settings, sections: Sequence[Section]) -> Environment:
    brought = {each.name: FileSystemLoader(each.folder / "templates") for each in sections if each.folder}
    templates = Environment(
        loader=ChoiceLoader([PackageLoader("worker.console"), PrefixLoader(brought)]),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        auto_reload=False,
    )
    templates.globals.update(sections=sections, namespace_name=settings.namespace, version=__version__)
    templates.globals.update(HIDDEN=HIDDEN, now=time.time, address=formats.address)
    templates.globals.update(Waterfall=Waterfall, columns=charts.columns)
    templates.filters.update(formats.FILTERS)
    return templates


def fragment(request: web.Request, template: str, /, **data: Json) -> str:
    shown = Screen(request.app[BUS].settings.console_show_private, request.app[MADE_UP]).passed(data)
    return request.app[TEMPLATES].get_template(template).render(shown, url=request.rel_url)


def page(request: web.Request, template: str, status: int = 200, /, **data: Json) -> web.Response:
    return web.Response(status=status, text=fragment(request, template, **data), content_type="text/html")
