"""The environment's proxy for a server. aiohttp's `trust_env` would read ~/.netrc for each request."""

import urllib.request

from yarl import URL

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def proxy_for(url: URL) -> str | None:
    """By `HTTPS_PROXY`, `HTTP_PROXY`, `ALL_PROXY` and `NO_PROXY`. This machine is always reached directly."""
    if url.host in _LOOPBACK or urllib.request.proxy_bypass(url.host_port_subcomponent or ""):
        return None
    proxies = urllib.request.getproxies()
    proxy = proxies.get(url.scheme) or proxies.get("all")
    return f"http://{proxy}" if proxy and "://" not in proxy else proxy
