"""What a front end plugs into a run."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from cli_engineer.agent.tools.tool import Tool
from cli_engineer.core.bus import Subscriber
from cli_engineer.core.records.result import Result
from cli_engineer.models.ledger import Ledger
from cli_engineer.runs.steering import Steering
from cli_engineer.stages.custom import CustomStages
from cli_engineer.stages.planner.supervision import Confirm
from cli_engineer.workspace.approvals import Approver


@dataclass(frozen=True, kw_only=True)
class Hooks:
    """Live objects, which unlike settings are not stored with the run and have to be given again on a resume."""

    subscribers: Sequence[Subscriber] = ()
    tools: Sequence[Tool] = ()
    stages: CustomStages = field(default_factory=CustomStages)
    approver: Approver | None = None
    """Is asked about commands that need approval. Without one, the answer is no."""
    confirm: Confirm | None = None
    """Is shown each plan before it is carried out."""
    ledger: Ledger | None = None
    """Shares the budget with other runs."""
    steering: Steering = field(default_factory=Steering)
    amend: Callable[[Result], Result] = lambda result: result
    """Has the last word on the result before it is recorded."""
