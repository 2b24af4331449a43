"""The sections of a prompt that a project and its user have written: rules and skills."""

from collections.abc import Iterable, Sequence
from functools import cached_property, partial

from cli_engineer.agent.fitting import Priority, Section
from cli_engineer.agent.transcript import Transcript
from cli_engineer.core.bus import EventBus
from cli_engineer.core.text import clip_together
from cli_engineer.events import Notice
from cli_engineer.workspace.excerpts import Excerpt
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.rules import Rules, rules_for, standing_rules
from cli_engineer.workspace.skills import skills

_SKILLS = "Skills: read one's file before work that it covers"


class Guidance:
    """Reads a project's standing rules and its skills once."""

    def __init__(self, workspace: Workspace, bus: EventBus) -> None:
        self._workspace = workspace
        self._bus = bus

    def rules(self) -> Section:
        return Section("Rules", partial(self._shown, self._standing_rules), Priority.RULES, once=True)

    def skills(self) -> Section:
        return Section(_SKILLS, self._skills, Priority.RULES, once=True)

    def folder_rules(self, paths: Iterable[str], earlier: Transcript) -> Section:
        """The rules of the folders that these files lie in."""
        unknown = [rules for rules in rules_for(self._workspace, paths) if not earlier.seen.has_met(rules.name)]
        return Section("Rules of these folders", partial(self._shown, unknown) if unknown else "", Priority.RULES)

    @cached_property
    def _skills(self) -> str:
        return "\n".join(f"- {skill.file}: {skill.description}" for skill in skills(self._workspace))

    @cached_property
    def _standing_rules(self) -> list[Rules]:
        return standing_rules(self._workspace)

    def _shown(self, all_rules: Sequence[Rules], budget: int) -> Excerpt:
        texts = clip_together([str(rules) for rules in all_rules], budget)
        for rules, text in zip(all_rules, texts, strict=True):
            if text != str(rules):
                self._tell_the_user_of_a_cut(rules)
        return Excerpt("\n".join(texts), tuple(rules.file_read for rules in all_rules))

    def _tell_the_user_of_a_cut(self, rules: Rules) -> None:
        span = self._bus.span().child("rules", rules.name)
        if not span.latest(Notice):
            advice = "Shorten it, or use a model with a larger --context-window."
            span.notice(f"{rules.name} is too long for the model's window, so its middle is left out. {advice}")
