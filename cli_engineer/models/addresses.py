"""Turns an address as people paste it into the base address of an API."""

import re
from urllib.parse import urlsplit

from cli_engineer.config.services import Api
from cli_engineer.errors import UsageError
from cli_engineer.models.providers import PROVIDERS, Provider

_PATH_OF_A_CALL = re.compile(r"/(chat/completions|responses|messages|models)$")
_OLLAMA_PORT = 11434


def base_address(pasted: str, provider: Provider, origin: str) -> str:
    """`origin` names the setting or variable that holds it. Raises UsageError."""
    try:
        address = urlsplit(pasted.strip())
        is_usable = address.scheme in ("http", "https") and bool(address.hostname) and address.port != 0
    except ValueError:
        is_usable = False
    if not is_usable or re.search(r"\s", pasted.strip()):
        raise UsageError(f"Set {origin} to an address that starts with http(s)://, such as http://localhost:8000/v1.")

    path = _PATH_OF_A_CALL.sub("", address.path.rstrip("/"))
    if address.netloc.endswith(".openai.azure.com"):
        path = "/openai/v1"
    elif provider.name == "azure":
        path = path.partition("/openai")[0].partition("/api/projects")[0] + "/openai/v1"
    elif provider.api is Api.ANTHROPIC and not provider.cloud_client:
        path = path.removesuffix("/v1")
    elif not path and not provider.hosted and provider in PROVIDERS.values() and provider.url:
        path = "/v1"
    return f"{address.scheme}://{address.netloc}{path}"


def deployment_in(pasted: str) -> str:
    """The target URI that Azure's portal shows names the model too."""
    found = re.search(r"/deployments/([^/?]+)", pasted)
    return found[1] if found else ""


def ollama_address(host: str) -> str:
    """OLLAMA_HOST may lack the scheme, the host or the port. It may also mean every interface, as for the server."""
    if "://" not in host:
        has_a_port = re.search(r":\d+(/|$)", host)
        host = f"http://{host}" if has_a_port else f"http://{host}:{_OLLAMA_PORT}"
    return re.sub(r"//(0\.0\.0\.0|\[::\])?(?=[:/]|$)", "//localhost", host, count=1)


def is_openai_itself(url: str) -> bool:
    """That includes its regional hosts."""
    return bool(re.match(r"https://(\w+\.)?api\.openai\.com(/|$)", url))
