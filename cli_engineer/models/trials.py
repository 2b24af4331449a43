"""Tries on one model what a run will ask of it, for `doctor`."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from enum import StrEnum
from typing import NamedTuple

from cli_engineer.config.settings import Settings
from cli_engineer.config.sources import Configuration
from cli_engineer.core.bus import EventBus
from cli_engineer.core.network import proxy_for
from cli_engineer.core.records.base import Record
from cli_engineer.core.records.messages import Options, Reply, Request, Role, ToolSpec, Turn, Usage
from cli_engineer.core.text import one_line
from cli_engineer.errors import EngineerError
from cli_engineer.models.connection import WindowSource
from cli_engineer.models.endpoints import choose_endpoint, download_for
from cli_engineer.models.gateway import Gateway, Overflow
from cli_engineer.models.pool import ModelPool
from cli_engineer.models.structured import json_values, strict_schema


class Grade(StrEnum):
    """What a trial means for a run."""

    WORKS = "works"
    DOUBTFUL = "doubtful"
    """A run can start, but may go badly."""
    FAILS = "fails"


class Trial(NamedTuple):
    """What came of trying one thing."""

    grade: Grade
    words: str


class _Sum(Record):
    """The structured reply that is asked for."""

    total: int


_BRIEFLY = Options(max_output=200)
_GREETING = Request("Answer in one word.", "Say OK.", options=_BRIEFLY)
_READ_FILE = ToolSpec("read_file", "Read a file.", {"type": "object", "properties": {"path": {"type": "string"}}})
_TOOL_CALL = Request("Use your tools.", "Read notes.txt, and say what it holds.", tools=(_READ_FILE,), options=_BRIEFLY)
_STRUCTURED = Request(
    "Answer with JSON alone.",
    'Add 2 and 3. Answer as {"total": NUMBER}.',
    options=Options(schema=strict_schema(_Sum), max_output=200),
)
_LONG_PROMPT_TOKENS = 9000  # more than the windows that local servers have by default
_LEAST_USABLE_WINDOW = 4000
_OR_A_SMALL_PROFILE = 'Choose another --model, or set `profile = "small"`.'


def try_model(spec: str | None, configuration: Configuration, notice: Callable[[str], None]) -> dict[str, Trial]:
    """By what was tried. The first is `answer`, and if that fails it is the only one."""
    settings = configuration.settings
    in_every_role = settings.but(planner_model=spec, reviewer_model=spec, summary_model=spec, fallback_model=None)
    on_its_own = Configuration(in_every_role.but(retries=0, max_cost=None), configuration.credentials)
    try:
        if download := _download_needed(spec, configuration):
            return {"answer": Trial(Grade.WORKS, download)}
        with ModelPool(on_its_own) as pool:
            return dict(_Trials(pool.gateway(notice, Usage()), settings).run())
    except (EngineerError, Overflow) as error:
        return {"answer": _failure(error)}


def _download_needed(spec: str | None, configuration: Configuration) -> str | None:
    """A model that would have to be downloaded first is only named."""
    endpoint = choose_endpoint(spec, configuration.settings, configuration.credentials)
    download = download_for(endpoint.model) if endpoint.provider.name == "local" else None
    return download and f"embedded; the first run downloads {download}"


class _Trials:
    """Goes through the gateway, so that whatever a run would adapt to counts as working."""

    def __init__(self, gateway: Gateway, settings: Settings) -> None:
        self._gateway = gateway
        self._settings = settings
        self._connection = gateway.connection(Role.PLANNER)

    def run(self) -> Iterator[tuple[str, Trial]]:
        self._ask(_GREETING)
        trials = {"tools": self._tools, "JSON": self._json, "window": self._window, "price": self._price}
        outcomes = {name: _outcome_of(trial) for name, trial in trials.items()}
        yield "answer", Trial(Grade.WORKS, self._in_brief())
        yield from outcomes.items()
        endpoint = self._connection.endpoint
        yield "route", Trial(Grade.WORKS, f"{endpoint.url}, through {proxy_for(endpoint.url) or 'no proxy'}")

    def _in_brief(self) -> str:
        profile = self._connection.profile
        traits = [f"window {profile.window:,}", "native tools" if profile.native_tools else "tools as text"]
        if profile.small:
            traits.append("small-model profile")
        return f"{profile.name} answers ({', '.join(traits)})"

    def _tools(self) -> Trial:
        if self._connection.profile.small:
            return Trial(Grade.WORKS, "not needed, as the small-model profile offers none")
        reply = self._ask(_TOOL_CALL)
        if not any(call.name == _READ_FILE.name for call in reply.calls):
            advice = "Set `text_tools = true`." if self._connection.profile.native_tools else _OR_A_SMALL_PROFILE
            return Trial(Grade.DOUBTFUL, f"it made no call, and said: {one_line(reply.text, 60)!r}. {advice}")
        self._ask(replace(_TOOL_CALL, turns=(Turn(reply, ("Buy milk.",) * len(reply.calls)),)))
        return Trial(Grade.WORKS, "it makes a call and takes the result")

    def _json(self) -> Trial:
        reply = self._ask(_STRUCTURED)
        if any(isinstance(value, dict) and "total" in value for value in json_values(reply.text)):
            return Trial(Grade.WORKS, "it gives a structured reply")
        return Trial(Grade.DOUBTFUL, f"it gave none, and said: {one_line(reply.text, 60)!r}. {_OR_A_SMALL_PROFILE}")

    def _window(self) -> Trial:
        connection = self._connection
        window = connection.profile.window
        real = connection.traits.window or connection.pricing.listed_window or self._found_by_overflowing()
        if real and real < window:
            return Trial(
                Grade.FAILS, f"{window:,} tokens are expected, but it takes {real:,}. Set --context-window {real}."
            )
        if window < _LEAST_USABLE_WINDOW:
            return Trial(Grade.DOUBTFUL, f"{window:,} tokens are too few for a plan. Serve it with 16,000 or more.")
        advice = ". Set --context-window if it has more" if connection.window_source is WindowSource.ASSUMED else ""
        return Trial(Grade.WORKS, f"{window:,} tokens, {connection.window_source}{advice}")

    def _found_by_overflowing(self) -> int | None:
        """A long prompt shows up a small window. Filling a large one would cost too much."""
        tokens = min(_LONG_PROMPT_TOKENS, self._connection.profile.window * 3 // 4)
        try:
            self._ask(replace(_GREETING, prompt=" and" * tokens + "\n" + _GREETING.prompt))
        except Overflow:
            return self._connection.profile.window
        return None

    def _price(self) -> Trial:
        pricing = self._connection.pricing
        per_thousand = [pricing.cost(Usage(input_tokens=1000)), pricing.cost(Usage(output_tokens=1000))]
        match per_thousand:
            case [0, 0]:
                return Trial(Grade.WORKS, "free")
            case [float(read), float(written)]:
                return Trial(Grade.WORKS, f"${1000 * read:g} in and ${1000 * written:g} out for a million tokens")
        if self._connection.endpoint.provider.spends_a_plan and not self._settings.max_cost:
            return Trial(Grade.WORKS, "none; it spends your plan")
        advice = f'Set prices."{self._connection.endpoint.model}" in your settings.'
        grade = Grade.FAILS if self._settings.max_cost else Grade.DOUBTFUL
        return Trial(grade, f"unknown, so --max-cost cannot be used. {advice}")

    def _ask(self, request: Request) -> Reply:
        return self._gateway.ask(EventBus().span(), Role.PLANNER, request)


def _outcome_of(trial: Callable[[], Trial]) -> Trial:
    try:
        return trial()
    except (EngineerError, Overflow) as error:
        return _failure(error)


def _failure(error: Exception) -> Trial:
    return Trial(Grade.FAILS, str(error))
