"""Optional dependencies, which are installed as extras of the package."""

import importlib.util

from cli_engineer.errors import UsageError


def is_installed(module: str) -> bool:
    try:
        return importlib.util.find_spec(module) is not None
    except ImportError:  # its parent package is missing too
        return False


def missing_extra(extra: str, feature: str) -> UsageError:
    return UsageError(f"{feature} needs the `{extra}` extra: run `pip install '.[{extra}]'` in the cli-engineer clone.")
