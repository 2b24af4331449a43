"""`doctor` and `trust`."""

import json
import shutil
import tempfile
from pathlib import Path

import typer

from cli_engineer.config import sources, trust
from cli_engineer.config.sources import Configuration
from cli_engineer.core.bus import EventBus
from cli_engineer.core.extras import is_installed
from cli_engineer.core.records.base import Json
from cli_engineer.core.records.messages import Options, Request, Role
from cli_engineer.core.records.usage import Usage
from cli_engineer.core.text import one_line
from cli_engineer.errors import EngineerError, UsageError
from cli_engineer.frontends.cli import terminal
from cli_engineer.frontends.cli.commands import history
from cli_engineer.frontends.cli.options import Common, RunOptions
from cli_engineer.models.gateway import THEN_RESUME
from cli_engineer.models.local.catalogue import suited
from cli_engineer.models.pool import ModelPool
from cli_engineer.models.providers import PROVIDERS, choose
from cli_engineer.runs import trust as vouching
from cli_engineer.workspace.sandbox import backends

_EXTRAS = {
    "local": "xllamacpp",
    "anthropic": "anthropic",
    "mcp": "mcp",
    "cluster": "distributed",
    "otel": "opentelemetry.sdk",
}


def doctor(options: RunOptions) -> None:
    configuration = options.configuration()
    settings, credentials = configuration.settings, configuration.credentials
    values = json.loads(
        credentials.secrets().mask_json(settings.model_dump_json(exclude={"mcp": {"__all__": {"env"}}}))
    )
    keys = {provider.key_variable for provider in PROVIDERS.values() if provider.key_variable}
    with tempfile.TemporaryDirectory() as temp:
        sandbox = str(backends.choose(settings, Path(temp)))
    models = _try_models(configuration)
    found: Json = {
        "settings": {
            name: {"value": value, "from": configuration.origins.get(name, "default")} for name, value in values.items()
        },
        "keys": {
            key: "environment" if key in credentials.environment else ".env"
            for key in sorted(keys)
            if credentials.get(key)
        },
        "models": {name: words for name, (_, words) in models.items()},
        "sandbox": sandbox,
        "git": shutil.which("git"),
        "extras": {extra: is_installed(module) for extra, module in _EXTRAS.items()},
        "warnings": configuration.warnings,
    }
    terminal.say_json(found) if options.json else terminal.say(_described(found))
    raise typer.Exit(0 if all(works for works, _ in models.values()) else 1)


def _described(found: Json) -> str:
    rows = [[f"  {name}", one_line(json.dumps(s["value"]), 50), s["from"]] for name, s in found["settings"].items()]
    lines = [
        "Settings",
        terminal.table(rows),
        "",
        "Keys:    " + (", ".join(f"{key} ({origin})" for key, origin in found["keys"].items()) or "none"),
        *(f"Model:   {name}: {words}" for name, words in found["models"].items()),
        f"Sandbox: {found['sandbox']}",
        f"Git:     {found['git'] or 'not found; projects are listed and backed up without it'}",
        "Extras:  "
        + ", ".join(f"{extra} ({'yes' if is_there else 'no'})" for extra, is_there in found["extras"].items()),
    ]
    return "\n".join([*lines, *(f"Note:    {warning}" for warning in found["warnings"])])


def _try_models(configuration: Configuration) -> dict[str, tuple[bool, str]]:
    settings, outcomes = configuration.settings, {}
    for spec in dict.fromkeys(
        [*(settings.model_for(role) for role in Role), settings.fallback_model or settings.model]
    ):
        alone = dict.fromkeys(("planner_model", "reviewer_model", "summary_model"), spec)
        single = Configuration(settings.but(**alone, fallback_model=None, retries=0), configuration.credentials)
        try:
            outcomes[spec or "default"] = True, _greet(spec, single)
        except EngineerError as error:
            outcomes[spec or "default"] = (
                False,
                configuration.credentials.secrets().mask(str(error).replace(THEN_RESUME, "")),
            )
    return outcomes


def _greet(spec: str | None, configuration: Configuration) -> str:
    """One short call. A model that would have to be downloaded first is only named."""
    endpoint = choose(spec, configuration.settings, configuration.credentials)
    if endpoint.provider.name == "local" and is_installed("xllamacpp"):
        from cli_engineer.models.local.download import at_hand

        if not at_hand(endpoint.model):
            return f"embedded; the first run downloads {endpoint.model or ', or else '.join(c.repo for c in suited())}"
    with ModelPool(configuration) as pool:
        span, gateway = EventBus().span(), pool.gateway(terminal.tell, Usage())
        gateway.ask(span, Role.PLANNER, Request("Answer in one word.", "Say OK.", options=Options(max_output=64)))
        profile = gateway.profile(Role.PLANNER)
    traits = [f"window {profile.window:,}", "native tools" if profile.native_tools else "tools as text"]
    return f"{profile.name} answers ({', '.join(traits + ['small-model profile'] * profile.small)})"


def grant_trust(options: Common, run: str | None) -> None:
    if run:
        place, claims = (folder := history.find(options, run)).name, vouching.claims(folder)
    else:
        path = Path("config.toml").resolve()
        if (table := sources.read_table(path)) is None:
            raise UsageError(f"{path} has no [cli-engineer] table, so there is nothing to trust.")
        place, claims = str(path), trust.guarded(table)
    trust.grant(place, claims)
    if options.json:
        return terminal.say_json({"trusted": claims})
    lines = [f"  {name} = {json.dumps(value)}" for name, value in claims.items()]
    return terminal.say(
        "\n".join([f"Trusted in {place}, until these change:", *lines]) if claims else "Nothing there needs trust."
    )
