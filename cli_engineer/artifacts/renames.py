"""Tells which of a run's new files are old ones under another name."""

from collections.abc import Sequence

from cli_engineer.artifacts.versions import VersionStore
from cli_engineer.core.records.files import Change, Version

_LEAST_PART_IN_COMMON = 0.5
_MOST_PAIRS_COMPARED = 2500


def renames(changes: Sequence[Change], store: VersionStore) -> dict[str, Change]:
    """By the path of a new file, the deletion of the file that it mostly is."""
    deleted = [change for change in changes if change.after is None]
    created = [change for change in changes if change.before is None]
    may_compare = len(deleted) * len(created) <= _MOST_PAIRS_COMPARED
    found = {}
    for new in created:
        same = [old for old in deleted if old.before == new.after]
        if not same and may_compare:
            same = [old for old in deleted if _are_mostly_alike(old.before, new.after, store)]
        if same:
            found[new.path] = same[0]
            deleted.remove(same[0])
    return found


def _are_mostly_alike(old: Version | None, new: Version | None, store: VersionStore) -> bool:
    old_lines = set(store.content(old).splitlines())
    new_lines = set(store.content(new).splitlines())
    return len(old_lines & new_lines) > _LEAST_PART_IN_COMMON * max(len(old_lines), len(new_lines))
