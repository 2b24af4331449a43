"""Adds up what a run's model calls used, including the replies that were discarded."""

from collections.abc import Iterable

from cli_engineer.core.bus import BaseEvent
from cli_engineer.core.records.messages import Role
from cli_engineer.core.records.usage import Usage
from cli_engineer.events import ApiCallCompleted, ApiCallRetried


def usage_by_role(events: Iterable[BaseEvent]) -> dict[Role, Usage]:
    totals: dict[Role, Usage] = {}
    for event in events:
        if isinstance(event, ApiCallCompleted | ApiCallRetried):
            totals[event.role] = totals.get(event.role, Usage()) + event.usage
    return totals


def total_usage(events: Iterable[BaseEvent]) -> Usage:
    return sum(usage_by_role(events).values(), Usage())
