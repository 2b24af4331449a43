"""How to reach an address from this machine: through which proxy, and trusting which certificates."""

import ipaddress
import os
import ssl
import urllib.request
from dataclasses import dataclass
from functools import cache
from typing import Any
from urllib.parse import urlsplit

from cli_engineer.errors import UsageError

_PROXY_SCHEMES = {"http": "http", "https": "https", "socks": "socks5h", "socks5": "socks5", "socks5h": "socks5h"}
_BUNDLE_VARIABLES = ("REQUESTS_CA_BUNDLE", "CURL_CA_BUNDLE")  # httpx2 itself reads only SSL_CERT_FILE


@dataclass(frozen=True)
class Proxy:
    """A proxy server, and the variable that names it."""

    url: str
    variable: str

    def __str__(self) -> str:
        """Without any password."""
        return f"the proxy {urlsplit(self.url).netloc.rpartition('@')[2]} ({self.variable})"


def is_loopback(url: str) -> bool:
    host = urlsplit(url).hostname or ""
    try:
        address = ipaddress.ip_address(host)
    except ValueError:
        return host == "localhost" or host.endswith(".localhost")
    return address.is_loopback or address.is_unspecified


def proxy_for(url: str) -> Proxy | None:
    """This machine is never reached through a proxy. Raises UsageError for a kind of proxy that cannot be used."""
    address = urlsplit(url)
    proxies = urllib.request.getproxies()
    kind = next((kind for kind in (address.scheme, "all") if proxies.get(kind)), None)
    if kind is None or is_loopback(url) or urllib.request.proxy_bypass(address.netloc):
        return None
    variable = f"{kind.upper()}_PROXY"
    scheme, _, place = proxies[kind].rpartition("://")
    usable_scheme = _PROXY_SCHEMES.get(scheme.lower() or "http")
    if usable_scheme is None:
        raise UsageError(f"{variable} names a {scheme} proxy. Use an HTTP or SOCKS5 one, or unset it.")
    return Proxy(f"{usable_scheme}://{place}", variable)


def route_to(url: str) -> dict[str, Any]:
    """The arguments for an httpx2 transport to this address."""
    proxy = proxy_for(url)
    return {"proxy": proxy.url if proxy else None, "verify": _certificates(url)}


def _certificates(url: str) -> ssl.SSLContext:
    variable = next((variable for variable in _BUNDLE_VARIABLES if os.environ.get(variable)), None)
    if variable is None or not url.startswith("https://"):
        return _usual_certificates(os.environ.get("SSL_CERT_FILE"), os.environ.get("SSL_CERT_DIR"))
    context = ssl.create_default_context()
    try:
        context.load_verify_locations(os.environ[variable])
    except OSError as error:
        raise UsageError(
            f"{variable} does not name a file of certificates ({error}). Correct it or unset it."
        ) from None
    return context


@cache
def _usual_certificates(*variables_that_choose_them: str | None) -> ssl.SSLContext:
    """They are slow to load, so all connections share them."""
    import httpx2

    return httpx2.create_ssl_context()
