"""Turns a model's name, the settings and the keys at hand into an endpoint."""

from cli_engineer.config.credentials import Credentials
from cli_engineer.config.settings import Settings
from cli_engineer.errors import UsageError
from cli_engineer.models.providers import PROVIDERS, Endpoint, Provider


def choose_endpoint(spec: str | None, settings: Settings, credentials: Credentials) -> Endpoint:
    """`spec` is `PROVIDER:NAME`, a provider or a model's name alone, or None for the default."""
    provider, model = _provider_and_model(spec, settings, credentials)
    if provider.name == "local":
        return Endpoint(provider, model, url="")
    key = _key(provider, credentials)
    url = _url(provider, settings, credentials)
    model = model or provider.default_model or ""
    if provider.hosted and not model:
        raise UsageError(f"Name your deployment: --model {provider.name}:NAME.")
    return Endpoint(provider, model, url, key)


def _provider_and_model(spec: str | None, settings: Settings, credentials: Credentials) -> tuple[Provider, str]:
    prefix, _, model = (spec or "").partition(":")
    if prefix in PROVIDERS:
        return PROVIDERS[prefix], model
    return _provider_of_bare_name(spec or "", settings, credentials), spec or ""


def _provider_of_bare_name(model: str, settings: Settings, credentials: Credentials) -> Provider:
    main_provider = PROVIDERS.get((settings.model or "").partition(":")[0])
    address = _address_in_variable(PROVIDERS["compatible"], credentials)
    if settings.base_url and main_provider is None:
        address = settings.base_url
    if address:
        is_openai_itself = address.rstrip("/") == PROVIDERS["openai"].url
        return PROVIDERS["openai" if is_openai_itself else "compatible"]
    if main_provider and not main_provider.default_model:
        return main_provider  # it serves other makers' models, and the user's code must not leave it unasked
    provider = _maker_of(model) or main_provider or _first_with_a_key(credentials)
    if provider:
        return provider
    if model:
        raise UsageError(f"No provider for {model!r}. Write PROVIDER:NAME ({', '.join(PROVIDERS)}) or set --base-url.")
    return PROVIDERS["local"]


def _maker_of(model: str) -> Provider | None:
    for provider in PROVIDERS.values():
        if provider.model_prefix and model.startswith(provider.model_prefix):
            return provider
    return None


def _first_with_a_key(credentials: Credentials) -> Provider | None:
    for variables in (credentials.environment, credentials.dotenv):
        for provider in PROVIDERS.values():
            if provider.hosted and provider.key_variable in variables:
                return provider
    return None


def _key(provider: Provider, credentials: Credentials) -> str | None:
    key = credentials.get(provider.key_variable) if provider.key_variable else None
    if provider.hosted and not key:
        raise UsageError(f"{provider.name} needs a key. Set {provider.key_variable} in the environment or in .env.")
    if key and not (key.isascii() and key.isprintable()):
        raise UsageError(f"{provider.key_variable} holds characters that no key has. Copy it again, without quotes.")
    return key


def _url(provider: Provider, settings: Settings, credentials: Credentials) -> str:
    """The `base_url` setting belongs to the main model's provider, so another provider's key never goes there."""
    main_provider, _ = _provider_and_model(settings.model, settings, credentials)
    url = _address_in_variable(provider, credentials) or provider.url
    if settings.base_url and provider in (main_provider, PROVIDERS["compatible"]):
        url = settings.base_url
    if not url or not url.startswith(("http://", "https://")):
        raise UsageError(f"Set {provider.url_variable} or --base-url to an address that starts with http(s)://.")
    if provider.name == "azure" and "/openai/" not in url:
        url = url.rstrip("/") + "/openai/v1"
    return url.rstrip("/").removesuffix("/chat/completions")


def _address_in_variable(provider: Provider, credentials: Credentials) -> str | None:
    if provider.url_variable is None:
        return None
    return credentials.address(provider.url_variable, provider.key_variable)
