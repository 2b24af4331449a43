"""What the command line and the chat both say about a proof or an undo."""

from cli_engineer.artifacts.undo import Undone
from cli_engineer.core.records.proof import Proof
from cli_engineer.core.text import clip, listed
from cli_engineer.events import FilesSetAside
from cli_engineer.proof.receipt import verdict_and_receipt
from cli_engineer.runs.store.folder import RunFolder

_LONGEST_OUTPUT = 3000
_MOST_NAMED = 30


def about_a_proof(proof: Proof) -> str:
    """The receipt comes last, so that it is what stays on the screen."""
    outputs = [f"\n$ {result.check}\n{clip(result.output.strip(), _LONGEST_OUTPUT)}" for result in proof.failing]
    return "\n".join([*outputs, "", verdict_and_receipt(proof)])


def about_an_undo(undone: Undone, folder: RunFolder) -> str:
    sentences = _what_was_undone(undone) or [f"{folder.name} left nothing to put back."]
    if undone.left_alone:
        names = listed(undone.left_alone, _MOST_NAMED)
        sentences.append(f"Left alone, as they may hold work of yours: {names}. --force takes them back too.")
    if undone.not_covered:
        sentences.append(f"Not put back, as no copy was kept: {listed(undone.not_covered, _MOST_NAMED)}.")
    if set_aside := sorted({path for event in folder.events_of(FilesSetAside) for path in event.files}):
        sentences.append(f"In case any of it was yours, what {listed(set_aside)} held is in {folder.set_aside}.")
    if folder.kept_files.exists():
        sentences.append(f"Copies of the ignored and large files that have changed are in {folder.kept_files}.")
    return "\n".join(sentences)


def _what_was_undone(undone: Undone) -> list[str]:
    sentences = []
    if undone.branch:
        sentences.append(f"Took the run's commit off {undone.branch}. `cli-engineer diff` still prints it.")
    if restored := [path for path in undone.put_back if path not in undone.removed]:
        sentences.append(f"Put back {listed(restored, _MOST_NAMED)}.")
    if undone.removed:
        sentences.append(f"Removed {listed(sorted(undone.removed), _MOST_NAMED)}.")
    return sentences
