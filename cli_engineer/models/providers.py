"""Providers as data, and the choice of one from a model's name and the keys at hand."""

from dataclasses import dataclass, field
from enum import Enum, auto

from cli_engineer.config.credentials import Credentials
from cli_engineer.config.settings import Settings
from cli_engineer.errors import UsageError


class Api(Enum):
    CHAT = auto()
    RESPONSES = auto()
    ANTHROPIC = auto()


@dataclass(frozen=True)
class Provider:
    name: str
    api: Api = Api.CHAT
    url: str | None = None
    url_variable: str | None = None
    key_variable: str | None = None
    default_model: str | None = None
    price_list: str | None = None
    """Its id in genai-prices."""
    hosted: bool = True
    """A hosted provider needs a key. Any other is asked what it serves."""
    free: bool = False


_PRESETS = (
    Provider("openai", Api.RESPONSES, "https://api.openai.com/v1", "OPENAI_BASE_URL", "OPENAI_API_KEY",
             "gpt-6.2-sol", "openai"),
    Provider("anthropic", Api.ANTHROPIC, "https://api.anthropic.com", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY",
             "claude-sonnet-5-6", "anthropic"),
    Provider("gemini", Api.CHAT, "https://generativelanguage.googleapis.com/v1beta/openai", None, "GEMINI_API_KEY",
             "gemini-3.8-flash", "google"),
    Provider("openrouter", Api.CHAT, "https://openrouter.ai/api/v1", None, "OPENROUTER_API_KEY",
             "anthropic/claude-sonnet-5.5", "openrouter"),
    Provider("deepseek", Api.CHAT, "https://api.deepseek.com", None, "DEEPSEEK_API_KEY", "deepseek-v4-pro", "deepseek"),
    Provider("azure", Api.RESPONSES, None, "AZURE_OPENAI_ENDPOINT", "AZURE_OPENAI_API_KEY", None, "azure"),
    Provider("ollama", url="http://localhost:11434/v1", hosted=False, free=True),
    Provider("llama-server", url="http://localhost:8080/v1", key_variable="LLAMA_API_KEY", hosted=False, free=True),
    Provider("vllm", url="http://localhost:8000/v1", key_variable="VLLM_API_KEY", hosted=False, free=True),
    Provider("compatible", url_variable="OPENAI_BASE_URL", key_variable="OPENAI_API_KEY", hosted=False),
    Provider("local", hosted=False, free=True),
)  # fmt: skip
PROVIDERS = {provider.name: provider for provider in _PRESETS}
_FAMILIES = {"claude-": "anthropic", "gemini-": "gemini", "deepseek-": "deepseek", "gpt-": "openai"}


@dataclass(frozen=True)
class Endpoint:
    provider: Provider
    model: str
    """Empty until the server has been asked what it serves."""
    url: str
    key: str | None = field(default=None, repr=False)

    def __str__(self) -> str:
        return self.model if self.provider.name == "compatible" else f"{self.provider.name}:{self.model}"


def choose(spec: str | None, settings: Settings, credentials: Credentials) -> Endpoint:
    provider, model = _named(spec, settings, credentials)
    if provider.name == "local":
        return Endpoint(provider, model, "")
    shares_base_url = provider.name == "compatible" or provider == _named(settings.model, settings, credentials)[0]
    url = (settings.base_url if shares_base_url else None) or _address(provider, credentials) or provider.url
    key = credentials.get(provider.key_variable) if provider.key_variable else None
    model = model or provider.default_model or ""
    if provider.hosted and not key:
        raise UsageError(f"{provider.name} needs a key. Set {provider.key_variable} in the environment or in .env.")
    if key and not (key.isascii() and key.isprintable()):
        raise UsageError(f"{provider.key_variable} holds characters that no key has. Copy it again, without quotes.")
    if not url or not url.startswith(("http://", "https://")):
        raise UsageError(f"Set {provider.url_variable} or --base-url to an address that starts with http(s)://.")
    if provider.hosted and not model:
        raise UsageError(f"Name your deployment: --model {provider.name}:NAME.")
    if provider.name == "azure" and "/openai/" not in url:
        url = url.rstrip("/") + "/openai/v1"
    return Endpoint(provider, model, url.rstrip("/").removesuffix("/chat/completions"), key)


def _address(provider: Provider, credentials: Credentials) -> str | None:
    return credentials.address(provider.url_variable, provider.key_variable) if provider.url_variable else None


def _named(spec: str | None, settings: Settings, credentials: Credentials) -> tuple[Provider, str]:
    prefix, _, rest = (spec or "").partition(":")
    if prefix in PROVIDERS:
        return PROVIDERS[prefix], rest
    main = PROVIDERS.get((settings.model or "").partition(":")[0])
    if address := (None if main else settings.base_url) or _address(PROVIDERS["compatible"], credentials):
        return PROVIDERS["openai" if address.rstrip("/") == PROVIDERS["openai"].url else "compatible"], spec or ""
    if main and not main.default_model:  # it serves other makers' models, and code must not leave it unasked
        return main, spec or ""
    if spec and (family := next((name for start, name in _FAMILIES.items() if spec.startswith(start)), None)):
        return PROVIDERS[family], spec
    keyed = [p for keys in (credentials.environment, credentials.dotenv) for p in _PRESETS if p.key_variable in keys]
    if provider := main or next((provider for provider in keyed if provider.hosted), None):
        return provider, spec or ""
    if spec:
        raise UsageError(f"No provider for {spec!r}. Write PROVIDER:NAME ({', '.join(PROVIDERS)}) or set --base-url.")
    return PROVIDERS["local"], ""
