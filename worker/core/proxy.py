"""The environment's proxy for a server. aiohttp's `trust_env` would read ~/.netrc for each request."""

import urllib.request

from yarl import URL

_LOOPBACK = ("localhost", "127.0.0.1", "::1")


def proxy_for(url: URL) -> str | None:
    """By `HTTPS_PROXY`, `HTTP_PROXY`, `NO_PROXY` and, unless it is SOCKS, `ALL_PROXY`. Never for loopback."""
    if url.host in _LOOPBACK or urllib.request.proxy_bypass(url.host_port_subcomponent or ""):
        return None
    proxies = urllib.request.getproxies()
    for_all = proxies.get("all", "")
    proxy = proxies.get(url.scheme) or (None if for_all.lower().startswith("socks") else for_all)
    if not proxy:
        return None
    return proxy if "://" in proxy else f"http://{proxy}"
