"""What differs between providers, and between models wherever they are served, as data."""

import re
from dataclasses import dataclass, field
from enum import Enum, auto

from cli_engineer.config.settings import Api, Price
from cli_engineer.core.records.messages import Effort

USER_AFTER_TOOL = "a user's message straight after a tool's"
"""Something in a request that a service may refuse, as it may refuse a parameter."""
PLAN_USAGE_PAGE = "https://chatgpt.com/settings/usage"


@dataclass(frozen=True, kw_only=True)
class Provider:
    """A service or a program that serves models."""

    name: str
    api: Api = Api.CHAT
    hosted: bool = True
    """A hosted provider has its own list of models. Any other is asked what it serves."""
    default_model: str | None = None
    model_prefixes: tuple[str, ...] = ()
    """A bare model name that starts so is taken to be this provider's."""
    telemetry_name: str = ""
    """What OpenTelemetry's conventions call it, if not `name`."""

    url: str | None = None
    url_variable: str | None = None
    """An environment variable that overrides `url`."""
    key_variables: tuple[str, ...] = ()
    """The first that is set is used."""
    needs_key: bool = True
    identity_variables: tuple[str, ...] = ()
    """If one is set and no key is, the provider's SDK finds the user's credentials by itself."""
    spends_a_plan: bool = False
    """Whether it takes the tokens of `login` in place of a key. It then has no prices."""
    cloud_client: str | None = None
    """The class of Anthropic's SDK that finds a cloud's address and credentials by itself."""
    headers: tuple[tuple[str, str], ...] = field(default=(), repr=False)

    price_list: str | None = None
    """Its id in genai-prices."""
    price: Price | None = None
    """Of all its models."""
    window: int | None = None
    """Of all its models."""
    model_pages: str | None = None
    """The path under which it describes each model."""

    refuses: tuple[str, ...] = ()
    """Optional parts of a request that are left out from the start."""
    effort_parameter: str = "reasoning_effort"
    needs_an_output_limit: bool = False
    wants_reasoning_back: bool = False
    tool_namespace: str | None = None
    """The group that holds our tools, where they have to be in one."""
    stand_in_signature: str | None = None
    """For the tool calls of another model, where every call must be signed."""
    call_ids: str = r"[\w.:-]{1,40}"
    """The ids of tool calls that it takes."""


_FREE = Price(input=0, output=0)


def _own_server(name: str, port: int, *key_variables: str, url_variable: str | None = None) -> Provider:
    url = f"http://localhost:{port}/v1"
    return Provider(
        name=name,
        hosted=False,
        url=url,
        url_variable=url_variable,
        key_variables=key_variables,
        needs_key=False,
        price=_FREE,
    )


# With no model named, the first provider here that needs a key and has one is used.
_PROVIDERS = (
    Provider(
        name="openai",
        api=Api.RESPONSES,
        default_model="gpt-6.2-sol",
        model_prefixes=("gpt-", "ft:"),
        url="https://api.openai.com/v1",
        url_variable="OPENAI_BASE_URL",
        key_variables=("OPENAI_API_KEY",),
        price_list="openai",
    ),
    Provider(
        name="anthropic",
        api=Api.ANTHROPIC,
        default_model="claude-sonnet-5-6",
        model_prefixes=("claude-",),
        url="https://api.anthropic.com",
        url_variable="ANTHROPIC_BASE_URL",
        key_variables=("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
        identity_variables=("ANTHROPIC_PROFILE", "ANTHROPIC_FEDERATION_RULE_ID"),
        price_list="anthropic",
        model_pages="/v1/models",
    ),
    Provider(
        name="gemini",
        default_model="gemini-3.8-flash",
        model_prefixes=("gemini-",),
        telemetry_name="gcp.gemini",
        url="https://generativelanguage.googleapis.com/v1beta/openai",
        key_variables=("GEMINI_API_KEY", "GOOGLE_API_KEY"),
        price_list="google",
        stand_in_signature="skip_thought_signature_validator",
    ),
    Provider(
        name="openrouter",
        default_model="anthropic/claude-sonnet-5.6",
        url="https://openrouter.ai/api/v1",
        key_variables=("OPENROUTER_API_KEY",),
        price_list="openrouter",
        effort_parameter="reasoning.effort",
        needs_an_output_limit=True,  # or it sets credit aside for the longest reply that the model could write
    ),
    Provider(
        name="deepseek",
        default_model="deepseek-v4-pro",
        model_prefixes=("deepseek-",),
        url="https://api.deepseek.com",
        key_variables=("DEEPSEEK_API_KEY",),
        price_list="deepseek",
        refuses=("response_format",),
        wants_reasoning_back=True,
    ),
    Provider(
        name="azure",
        api=Api.RESPONSES,
        telemetry_name="azure.ai.openai",
        url_variable="AZURE_OPENAI_ENDPOINT",
        key_variables=("AZURE_OPENAI_API_KEY",),
        price_list="azure",
    ),
    Provider(
        name="xai",
        api=Api.RESPONSES,
        default_model="grok-4.7",
        model_prefixes=("grok-",),
        telemetry_name="x_ai",
        url="https://api.x.ai/v1",
        key_variables=("XAI_API_KEY",),
        price_list="x-ai",
    ),
    Provider(
        name="groq",
        default_model="openai/gpt-oss-120b",
        url="https://api.groq.com/openai/v1",
        key_variables=("GROQ_API_KEY",),
        price_list="groq",
        model_pages="/models",
    ),
    Provider(
        name="mistral",
        default_model="mistral-medium-3-5",
        model_prefixes=("mistral-", "ministral-", "codestral-", "devstral-"),
        telemetry_name="mistral_ai",
        url="https://api.mistral.ai/v1",
        key_variables=("MISTRAL_API_KEY",),
        price_list="mistral",
        model_pages="/models",
        refuses=("stream_options", USER_AFTER_TOOL),
        call_ids=r"[A-Za-z0-9]{9}",
    ),
    Provider(
        name="bedrock",
        api=Api.ANTHROPIC,
        default_model="global.anthropic.claude-sonnet-5-6",
        telemetry_name="aws.bedrock",
        key_variables=("AWS_BEARER_TOKEN_BEDROCK",),
        needs_key=False,
        cloud_client="AnthropicBedrock",
        price_list="aws",
    ),
    Provider(
        name="vertex",
        api=Api.ANTHROPIC,
        default_model="claude-sonnet-5-6",
        telemetry_name="gcp.vertex_ai",
        needs_key=False,
        cloud_client="AnthropicVertex",
        price_list="google",
    ),
    Provider(
        name="chatgpt",
        api=Api.RESPONSES,
        telemetry_name="openai",
        needs_key=False,
        spends_a_plan=True,
        refuses=("max_output_tokens", "temperature"),
        tool_namespace="engineer",
    ),
    _own_server("ollama", 11434, url_variable="OLLAMA_HOST"),
    _own_server("lmstudio", 1234, "LM_API_TOKEN"),
    _own_server("llama-server", 8080, "LLAMA_API_KEY"),
    _own_server("vllm", 8000, "VLLM_API_KEY"),
    Provider(
        name="compatible",
        hosted=False,
        telemetry_name="openai",
        url_variable="OPENAI_BASE_URL",
        key_variables=("OPENAI_API_KEY",),
        needs_key=False,
    ),
    Provider(name="local", hosted=False, needs_key=False, price=_FREE),
)
PROVIDERS = {provider.name: provider for provider in _PROVIDERS}


@dataclass(frozen=True)
class Endpoint:
    """One model at one address."""

    provider: Provider
    model: str
    """Empty until the server has been asked what it serves."""
    url: str
    """Empty for the embedded model until it runs, and until the client has been made where an SDK finds it."""
    key: str | None = field(default=None, repr=False)
    key_variable: str | None = None
    """Where the key is, or would be."""

    def __str__(self) -> str:
        if self.provider.name == "compatible":
            return self.model
        return f"{self.provider.name}:{self.model}"


class Cache(Enum):
    """A prompt cache that matches only at the breakpoints which a request marks."""

    ANTHROPIC = auto()
    OPENAI = auto()


@dataclass(frozen=True, kw_only=True)
class Traits:
    """What is known of one model. Token counts and `efforts` are None where nothing is."""

    window: int | None = None
    longest_reply: int | None = None
    """The most tokens that it can write."""
    output_limit: int | None = None
    """The limit to state in a request that has none of its own."""
    efforts: tuple[Effort, ...] | None = None
    """The levels of reasoning effort that it takes."""
    has_a_thinking_switch: bool = False
    """Whether its chat template takes `enable_thinking` in place of an effort."""
    wants_a_temperature: bool = True
    cache: Cache | None = None
    refuses: tuple[str, ...] = ()
    """Optional parts of a request that are left out from the start."""

    native_tools: bool = True
    template_shows_tools: bool = False
    """Whether a model without native tools can still be sent them, and then writes its calls as text."""
    sees_images: bool = True
    small: bool = False
    continues_replies: bool = False
    slots: int | None = None
    reads_slowly: bool = False
    """Whether it may run on a processor, which takes minutes over a long prompt."""


_USUAL = (Effort.LOW, Effort.MEDIUM, Effort.HIGH)
_UP_TO_MAX = (*_USUAL, Effort.XHIGH, Effort.MAX)


def _claude(efforts: tuple[Effort, ...]) -> Traits:
    return Traits(efforts=efforts, output_limit=64_000, wants_a_temperature=False, cache=Cache.ANTHROPIC)


# The first pattern that is found in a model's name counts.
_FAMILIES = {
    r"claude-3|claude-[a-z]+-4(?![-.][6-9])": Traits(efforts=(), cache=Cache.ANTHROPIC, refuses=("thinking",)),
    r"claude-[a-z]+-4[-.]6": _claude((*_USUAL, Effort.MAX)),
    r"claude": _claude(_UP_TO_MAX),
    r"^(anthropic|sonnet|opus|haiku)\b": Traits(cache=Cache.ANTHROPIC),  # as gateways are often set up to call it
    r"gpt-oss": Traits(efforts=_USUAL),
    r"gpt-[34]|gpt-.*-chat": Traits(efforts=()),
    r"gpt-(5\.[6-9]|[6-9])": Traits(efforts=_UP_TO_MAX, wants_a_temperature=False, cache=Cache.OPENAI),
    r"gpt-5\.[2-5]": Traits(efforts=(Effort.NONE, *_USUAL, Effort.XHIGH), wants_a_temperature=False),
    r"gpt-5|(^|/)o[134]\b": Traits(efforts=_USUAL, wants_a_temperature=False),
    r"gemini-[3-9]": Traits(efforts=_USUAL, wants_a_temperature=False),
    r"gemini-2\.5": Traits(efforts=_USUAL),
    r"grok-4\.[6-9]": Traits(efforts=(*_USUAL, Effort.XHIGH)),
    r"grok-4\.[35]": Traits(efforts=_USUAL),
    r"deepseek-(v4|flash)": Traits(efforts=(Effort.LOW, Effort.HIGH, Effort.MAX)),
    r"mistral-(medium-3[-.]5|small-2603|(medium|small)-latest)": Traits(efforts=(Effort.NONE, Effort.HIGH)),
}


def traits_by_name(model: str) -> Traits:
    found = (traits for pattern, traits in _FAMILIES.items() if re.search(pattern, model, re.IGNORECASE))
    return next(found, Traits())
