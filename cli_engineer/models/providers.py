"""The providers that can be named in `--model PROVIDER:NAME`, as data."""

from dataclasses import dataclass, field
from enum import Enum, auto


class Api(Enum):
    """A wire format. Each has an adapter in `adapters/`."""

    CHAT = auto()
    RESPONSES = auto()
    ANTHROPIC = auto()


@dataclass(frozen=True, kw_only=True)
class Provider:
    """A service or a program that serves models."""

    name: str
    api: Api = Api.CHAT
    url: str | None = None
    url_variable: str | None = None
    """An environment variable that overrides `url`."""
    key_variable: str | None = None
    default_model: str | None = None
    model_prefix: str | None = None
    """A bare model name that starts so is taken to be this provider's."""
    price_list: str | None = None
    """Its id in genai-prices."""
    hosted: bool = True
    """A hosted provider needs a key. Any other is asked what it serves."""
    free: bool = False


# With no model named, the first hosted provider here that has a key is used.
_PROVIDERS = (
    Provider(
        name="openai",
        api=Api.RESPONSES,
        url="https://api.openai.com/v1",
        url_variable="OPENAI_BASE_URL",
        key_variable="OPENAI_API_KEY",
        default_model="gpt-6.2-sol",
        model_prefix="gpt-",
        price_list="openai",
    ),
    Provider(
        name="anthropic",
        api=Api.ANTHROPIC,
        url="https://api.anthropic.com",
        url_variable="ANTHROPIC_BASE_URL",
        key_variable="ANTHROPIC_API_KEY",
        default_model="claude-sonnet-5-6",
        model_prefix="claude-",
        price_list="anthropic",
    ),
    Provider(
        name="gemini",
        url="https://generativelanguage.googleapis.com/v1beta/openai",
        key_variable="GEMINI_API_KEY",
        default_model="gemini-3.8-flash",
        model_prefix="gemini-",
        price_list="google",
    ),
    Provider(
        name="openrouter",
        url="https://openrouter.ai/api/v1",
        key_variable="OPENROUTER_API_KEY",
        default_model="anthropic/claude-sonnet-5.5",
        price_list="openrouter",
    ),
    Provider(
        name="deepseek",
        url="https://api.deepseek.com",
        key_variable="DEEPSEEK_API_KEY",
        default_model="deepseek-v4-pro",
        model_prefix="deepseek-",
        price_list="deepseek",
    ),
    Provider(
        name="azure",
        api=Api.RESPONSES,
        url_variable="AZURE_OPENAI_ENDPOINT",
        key_variable="AZURE_OPENAI_API_KEY",
        price_list="azure",
    ),
    Provider(name="ollama", url="http://localhost:11434/v1", hosted=False, free=True),
    Provider(
        name="llama-server", url="http://localhost:8080/v1", key_variable="LLAMA_API_KEY", hosted=False, free=True
    ),
    Provider(name="vllm", url="http://localhost:8000/v1", key_variable="VLLM_API_KEY", hosted=False, free=True),
    Provider(name="compatible", url_variable="OPENAI_BASE_URL", key_variable="OPENAI_API_KEY", hosted=False),
    Provider(name="local", hosted=False, free=True),
)
PROVIDERS = {provider.name: provider for provider in _PROVIDERS}


@dataclass(frozen=True)
class Endpoint:
    """One model at one address."""

    provider: Provider
    model: str
    """Empty until the server has been asked what it serves."""
    url: str
    key: str | None = field(default=None, repr=False)

    def __str__(self) -> str:
        if self.provider.name == "compatible":
            return self.model
        return f"{self.provider.name}:{self.model}"
