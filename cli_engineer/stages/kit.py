"""What every stage that asks a model works with."""

from dataclasses import dataclass

from cli_engineer.agent.prompt_builder import PromptBuilder
from cli_engineer.agent.turns import Agent
from cli_engineer.artifacts.manager import ArtifactManager
from cli_engineer.workspace.files import Workspace


@dataclass(frozen=True)
class StageKit:
    """The agent that holds conversations, the builder of their prompts, and the run's files."""

    agent: Agent
    prompt_builder: PromptBuilder
    artifacts: ArtifactManager

    @property
    def workspace(self) -> Workspace:
        return self.artifacts.workspace

    def is_ours(self, path: str) -> bool:
        """Whether replacing the file would lose nothing of the user's."""
        return path in self.artifacts.log.created or not self.workspace.text(path).strip()
