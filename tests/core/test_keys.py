"""The hashes in a journal. If one of these changes, a run that is resumed after an upgrade pays twice."""

import pytest

from cli_engineer.core.records.files import Version
from cli_engineer.core.records.keys import CheckKey, CommandKey, FilesKey, PathsKey, ThreadKey, hash_of
from cli_engineer.events import TaskStarted
from cli_engineer.runs.store.migrations import key_hasher

FILES = {"b é.py": Version(sha256="a" * 64, size=3, mode=0o644), "a's.py": None}
BASELINE = CheckKey(command="pytest /tmp/x", folder="lib", test_files=("test_a.py",), phase="baseline")
MUTANT = BASELINE.but(phase="break", changed_files=FILES, other_edits={"z.py": 1.5, "c.py": 2.25})


@pytest.mark.parametrize(
    ("key", "in_the_first_scheme", "today"),
    [
        (BASELINE, "c93428f9a4b01b1b", "8f041c5dcf496bee"),
        (MUTANT, "747024da80c00aa1", "e5e0b56411169cff"),
        (MUTANT.but(other_edits=None), "d11e80d675cdbe52", "20afbc82812a80f3"),
        (FilesKey(files=FILES), "d59e53a68fc6", "3eebda9a3ed0eba2"),
        (PathsKey(paths=("a.py", "b.py")), "73fd811f7aa6", "b38580896137e571"),
        (CommandKey(command="sleep 0.5s; ls /tmp/x y"), "debe684cecc1", "debc469d821ac169"),
        (
            ThreadKey(thread="main", model="openai:gpt-5", tools=("read_file", "search")),
            "4dd8628efa3f",
            "8fceee134d652bd2",
        ),
    ],
)
def test_a_journal_keeps_the_hashes_with_which_it_began(key, in_the_first_scheme, today):
    hashes = [key_hasher([TaskStarted.model_construct(key_scheme=scheme)])(key) for scheme in (1, 2)]
    assert hashes == [in_the_first_scheme, today]


def test_neither_a_new_name_nor_a_new_field_nor_the_order_of_files_changes_a_hash():
    class Renamed(CheckKey):
        environment: str = ""

    later = Renamed(**dict(MUTANT.but(changed_files=dict(reversed(FILES.items())))))
    assert hash_of(later) == hash_of(MUTANT) != hash_of(later.but(environment="another"))
