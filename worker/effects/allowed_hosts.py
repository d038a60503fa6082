"""The hosts that handlers may call: `[http] allow` in the config file."""

import re
from typing import NamedTuple

from yarl import URL

from worker.core.config.file import Config, ConfigTable
from worker.core.errors import Failure, SetupError

_ENTRY = re.compile(r"(?P<wildcard>\*\.)?(?P<host>[\w.-]+|\[[0-9a-fA-F:.]+\])(?::(?P<port>\d{1,5}))?")


class _HttpTable(ConfigTable):
    allow: tuple[str, ...] = ()


class _Rule(NamedTuple):
    host: str
    port: int | None
    subdomains: bool

    def admits(self, url: URL) -> bool:
        host = _host_of(url)
        named = host.endswith("." + self.host) if self.subdomains else host == self.host
        return named and self.port in (None, url.port)


class AllowedHosts:
    def __init__(self, config: Config) -> None:
        entries = config.section("http", _HttpTable).allow
        self._rules = [_rule(config, config.expand(entry, "http.allow")) for entry in entries]

    def check(self, address: str | URL) -> URL:
        """The parsed URL, which is the one to call. Raises `Failure`, naming no more than the host."""
        try:
            url = URL(address)
            valid = url.scheme in ("http", "https") and url.raw_host and url.port
        except ValueError:
            valid = False
        if not valid:
            raise Failure("the URL must start with http:// or https:// and name a host", "invalid")
        if not any(rule.admits(url) for rule in self._rules):
            host = url.host_port_subcomponent
            raise Failure(f"{host} is not allowed; add it to [http] allow in the config file", "denied")
        return url


def _host_of(url: URL) -> str:
    return (url.raw_host or "").lower().removesuffix(".")


def _rule(config: Config, entry: str) -> _Rule:
    try:
        if match := _ENTRY.fullmatch(entry):
            port = int(match["port"]) if match["port"] else None
            return _Rule(_host_of(URL(f"http://{match['host']}")), port, bool(match["wildcard"]))
    except ValueError:
        pass
    raise SetupError(
        f'{config.path}: http.allow: "{entry}" must be host, host:port or *.domain, with no scheme'
    )
