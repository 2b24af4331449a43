"""What a model takes and can do. Its name tells some of that, wherever it is served."""

import re
from dataclasses import dataclass
from enum import Enum, auto

from cli_engineer.core.records.messages import Effort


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
