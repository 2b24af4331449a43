"""Failures, sorted by who can fix them. Each message is one line that says what to do."""

import importlib.util


class EngineerError(Exception):
    """The base of every error that is meant for a person."""


class UsageError(EngineerError):
    """The command line, a setting or an input file is wrong."""


class NoCredentials(UsageError):
    """The model needs a key or a sign-in, and there is none."""


class Busy(UsageError):
    """Another process holds the lock on the run or the workspace."""


class ServiceError(EngineerError):
    """The model's service failed. The run can be resumed."""


class Declined(ServiceError):
    """The model, or a filter around it, will not do what was asked."""


class StorageError(EngineerError):
    """The disk would not take a write. The run can be resumed."""


class Stopped(EngineerError):
    """The work cannot go on, though nothing is broken: the user refused the plan, for example."""


class BudgetSpent(Stopped):
    """The next model call would pass `max_tokens` or `max_cost`."""


class Refusal(Exception):
    """Something that the model asked for was not done. The message goes back to the model."""


def is_installed(module: str) -> bool:
    try:
        return importlib.util.find_spec(module) is not None
    except ImportError:  # its parent package is missing too
        return False


def missing_extra(extra: str, feature: str) -> UsageError:
    return UsageError(f"{feature} needs the `{extra}` extra: run `pip install '.[{extra}]'` in the cli-engineer clone.")
