"""Turns a model's name, the settings and the keys at hand into an endpoint."""

import difflib
import re
from urllib.parse import urlsplit

from cli_engineer.config.account import Account
from cli_engineer.config.credentials import Credentials, anthropic_folder
from cli_engineer.config.settings import Api, NamedEndpoint, Settings
from cli_engineer.errors import NoCredentials, UsageError, is_installed
from cli_engineer.models.providers import PROVIDERS, Endpoint, Provider

_OLLAMA_TAG = re.compile(r"latest|instruct|text|v?\d.*|.*cloud")
_ALSO_A_MODEL_OF_OLLAMAS = "mistral"
_LIKENESS_OF_A_TYPO = 0.8

_FIRST_VARIABLE = slice(1)
_OTHER_VARIABLES = slice(1, None)

_PATH_OF_A_CALL = re.compile(r"/(chat/completions|responses|messages|models)$")
_OLLAMA_PORT = 11434


def choose_endpoint(spec: str | None, settings: Settings, credentials: Credentials) -> Endpoint:
    """`spec` is `PROVIDER:NAME`, a provider or a model's name alone, or None for the default. Raises UsageError."""
    return _Chooser(settings, credentials).endpoint(spec or "")


def download_by_default(settings: Settings, credentials: Credentials) -> str | None:
    """What would be downloaded only because no model is named, no key is set and nobody is signed in."""
    if settings.model or choose_endpoint(None, settings, credentials).provider.name != "local":
        return None
    return download_for("")


def download_for(embedded_model: str) -> str | None:
    """What has to be downloaded before it can run."""
    if not is_installed("xllamacpp"):
        return None
    from cli_engineer.models.local.download import find_on_disk, suited, this_machine

    return None if find_on_disk(embedded_model) else embedded_model or str(suited(this_machine())[0])


class _Chooser:
    """Decides where a model is, so that neither a key nor the user's code goes to a place that was not meant."""

    def __init__(self, settings: Settings, credentials: Credentials) -> None:
        self._settings = settings
        self._credentials = credentials
        self._main_spec = settings.model or ""

    def endpoint(self, spec: str) -> Endpoint:
        provider, model = self._provider_and_model(spec)
        if provider.name == "local":
            return Endpoint(provider, model, url="")
        if provider.spends_a_plan:
            return Endpoint(provider, model, self._address_of_the_plan())
        key_variable, key = self._key(provider)
        origin, pasted = self._address(provider)
        sdk_finds_it = (provider.cloud_client and not pasted) or (
            self._uses_an_identity(provider) and pasted == provider.url
        )
        url = "" if sdk_finds_it else _base_address(pasted, provider, origin)
        model = model or provider.default_model or _deployment_in(pasted)
        if provider.hosted and not model:
            raise UsageError(f"Name your deployment: --model {provider.name}:NAME.")
        return Endpoint(provider, model, url, key, key_variable)

    def _provider_and_model(self, spec: str) -> tuple[Provider, str]:
        if provider := self._provider_named_in(spec):
            return provider, spec.partition(":")[2]
        return self._provider_of_bare_name(spec), spec

    def _provider_named_in(self, spec: str) -> Provider | None:
        name, _, model = spec.partition(":")
        if name in self._settings.endpoints:
            return _as_a_provider(name, self._settings.endpoints[name], self._credentials)
        if name == _ALSO_A_MODEL_OF_OLLAMAS and (_OLLAMA_TAG.fullmatch(model) or self._is_a_servers_model(spec)):
            return None
        return PROVIDERS.get(name)

    def _is_a_servers_model(self, spec: str) -> bool:
        """Whether a provider's name, standing alone, is the name of a model at the user's own address."""
        has_an_address = self._settings.base_url or self._address_in_variable(PROVIDERS["compatible"])
        return ":" not in spec and bool(has_an_address)

    def _provider_of_bare_name(self, model: str) -> Provider:
        main = self._provider_named_in(self._main_spec)
        address = self._address_in_variable(PROVIDERS["compatible"])
        if self._settings.base_url and main is None:
            address = self._settings.base_url
        if address:
            return PROVIDERS["openai" if _is_openai_itself(address) else "compatible"]
        main = main or self._provider_of_tagged_name(self._main_spec)
        if main and _serves_other_makers_models(main):
            return main
        provider = self._provider_of_tagged_name(model) or _maker_of(model) or main or self._first_with_a_key()
        if provider is PROVIDERS["openai"] and self._prefers_the_plan(main):
            return PROVIDERS["chatgpt"]
        if provider:
            return provider
        if model:
            raise UsageError(f"No provider for {model!r}. Write PROVIDER:NAME ({self._all_names}) or set --base-url.")
        return PROVIDERS["chatgpt" if self._credentials.is_signed_in else "local"]

    def _prefers_the_plan(self, main: Provider | None) -> bool:
        """For one of OpenAI's models."""
        if main and main.spends_a_plan:
            return True
        return self._credentials.is_signed_in and not self._credentials.get("OPENAI_API_KEY")

    def _address_of_the_plan(self) -> str:
        """It is stored with the tokens, so no setting can send them elsewhere."""
        tokens = Account.stored().tokens
        if tokens is None:
            raise NoCredentials("Nobody is signed in to ChatGPT. Run `cli-engineer login`, or choose another --model.")
        if self._settings.base_url and self._provider_named_in(self._main_spec) is PROVIDERS["chatgpt"]:
            raise UsageError(
                "A ChatGPT plan is spent at OpenAI alone. Leave out --base-url, or choose another --model."
            )
        return tokens.api_url

    def _provider_of_tagged_name(self, model: str) -> Provider | None:
        """`NAME:TAG` is how Ollama names a model. OpenRouter has `MAKER/NAME:VARIANT`."""
        name, has_a_tag, tag = model.partition(":")
        if not has_a_tag or name == "ft":
            return None
        if name.count("/") == 1 and self._credentials.get("OPENROUTER_API_KEY"):
            return PROVIDERS["openrouter"]
        known = [*PROVIDERS, *self._settings.endpoints]
        meant = difflib.get_close_matches(name.lower(), known, n=1, cutoff=_LIKENESS_OF_A_TYPO)
        if meant and not _OLLAMA_TAG.fullmatch(tag):
            raise UsageError(f"There is no provider {name!r}. Write {meant[0]}:{tag}, or ollama:{model} for Ollama's.")
        return PROVIDERS["ollama"]

    def _first_with_a_key(self) -> Provider | None:
        """A provider's second variable, such as GOOGLE_API_KEY, may be there for something else. So it comes last."""
        in_need = [provider for provider in PROVIDERS.values() if provider.needs_key]
        for rank in (_FIRST_VARIABLE, _OTHER_VARIABLES):
            for variables in (self._credentials.environment, self._credentials.dotenv):
                for provider in in_need:
                    if any(variable in variables for variable in provider.key_variables[rank]):
                        return provider
        return next(filter(self._names_an_identity, in_need), None)

    def _names_an_identity(self, provider: Provider) -> bool:
        return any(variable in self._credentials.environment for variable in provider.identity_variables)

    def _uses_an_identity(self, provider: Provider) -> bool:
        """With no key, Anthropic's SDK takes the identity that a variable names, or else the active profile."""
        if not provider.identity_variables or any(map(self._credentials.get, provider.key_variables)):
            return False
        return self._names_an_identity(provider) or (anthropic_folder() / "configs").is_dir()

    def _key_variable(self, provider: Provider) -> str | None:
        usual_variable = next(iter(provider.key_variables), None)
        return next(filter(self._credentials.get, provider.key_variables), usual_variable)

    def _key(self, provider: Provider) -> tuple[str | None, str | None]:
        """The variable and its value."""
        variable = self._key_variable(provider)
        key = self._credentials.get(variable) if variable else None
        if provider.needs_key and not key and not self._uses_an_identity(provider):
            raise NoCredentials(f"{provider.name} needs a key. Set {variable} in the environment or in .env.")
        if key and not (key.isascii() and key.isprintable()):
            raise UsageError(f"{variable} holds characters that no key has. Copy it again, without quotes.")
        return variable, key

    def _address(self, provider: Provider) -> tuple[str, str]:
        """Where the address is set, and the address. `base_url` belongs to the main model's provider alone."""
        if provider.name in self._settings.endpoints:
            return f"endpoints.{provider.name}.url", provider.url or ""
        main, _ = self._provider_and_model(self._main_spec)
        if self._settings.base_url and provider in (main, PROVIDERS["compatible"]):
            return "--base-url", self._settings.base_url
        return f"{provider.url_variable} or --base-url", self._address_in_variable(provider) or provider.url or ""

    def _address_in_variable(self, provider: Provider) -> str | None:
        if provider.url_variable is None:
            return None
        if provider.name == "ollama":  # in a project's `.env`, the variable is about that project's containers
            host = self._credentials.environment.get(provider.url_variable)
            return _ollama_address(host.strip()) if host else None
        if self._uses_an_identity(provider):
            return self._credentials.environment.get(provider.url_variable)
        return self._credentials.address(provider.url_variable, self._key_variable(provider))

    @property
    def _all_names(self) -> str:
        return ", ".join([*self._settings.endpoints, *PROVIDERS])


def _as_a_provider(name: str, named: NamedEndpoint, credentials: Credentials) -> Provider:
    if name in PROVIDERS:
        raise UsageError(f"endpoints.{name} has the name of a built-in provider. Give it another.")
    origin = f"endpoints.{name}.headers"
    return Provider(
        name=name,
        api=named.api,
        hosted=False,
        default_model=named.model,
        url=named.url,
        key_variables=(named.key_variable,) if named.key_variable else (),
        needs_key=named.key_variable is not None,
        headers=tuple(credentials.expanded_headers(named.headers, origin).items()),
        price=named.prices,
        window=named.context_window,
    )


def _serves_other_makers_models(provider: Provider) -> bool:
    """If so, a bare name stays with it, since the user's code must not leave it unasked."""
    has_deployments = not provider.default_model and not provider.spends_a_plan
    return bool(provider.cloud_client) or not provider.hosted or has_deployments


def _maker_of(model: str) -> Provider | None:
    return next((provider for provider in PROVIDERS.values() if model.startswith(provider.model_prefixes)), None)


def _base_address(pasted: str, provider: Provider, origin: str) -> str:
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


def _deployment_in(pasted: str) -> str:
    """The target URI that Azure's portal shows names the model too."""
    found = re.search(r"/deployments/([^/?]+)", pasted)
    return found[1] if found else ""


def _ollama_address(host: str) -> str:
    """OLLAMA_HOST may lack the scheme, the host or the port. It may also mean every interface, as for the server."""
    if "://" not in host:
        has_a_port = re.search(r":\d+(/|$)", host)
        host = f"http://{host}" if has_a_port else f"http://{host}:{_OLLAMA_PORT}"
    return re.sub(r"//(0\.0\.0\.0|\[::\])?(?=[:/]|$)", "//localhost", host, count=1)


def _is_openai_itself(url: str) -> bool:
    """That includes its regional hosts."""
    return bool(re.match(r"https://(\w+\.)?api\.openai\.com(/|$)", url))
