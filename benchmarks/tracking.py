"""What it costs to record and to undo a command's changes, as they grow tenfold."""

import subprocess
import tempfile
from pathlib import Path

from agents import MODEL, OURS, environment
from scripted import Service, measure, replies


def run_and_undo(files: dict[str, str], command: str) -> str:
    """Times a run in which a model's command changes the committed files, and then its undo."""
    service = Service()
    service.scripts = {MODEL: [replies.writing(), replies.command(command), "Done."], "reviewer": replies.APPROVE}
    with tempfile.TemporaryDirectory() as scratch:
        env = environment(Path(scratch, "home"), service)
        project = Path(scratch, "project")
        project.mkdir()
        for name, text in files.items():
            (project / name).write_text(text)
        for words in (["init"], ["add", "-A"], ["commit", "-m", "start"]):
            subprocess.run(["git", *words], cwd=project, env=env, check=True, capture_output=True)

        options = ["-w", ".", "-m", MODEL, "--reviewer-model", "reviewer"]
        run = measure([str(OURS.program), "tidy up", *options], env, project, service)
        undo = measure([str(OURS.program), "undo"], env, project, service)
        assert all((project / name).read_text() == text for name, text in files.items())
    return f"{run.seconds:.1f} s | {undo.seconds:.1f} s"


def main() -> None:
    print("| A command changes | The run | `undo` |\n|---|---|---|")
    for count in (100, 1_000, 10_000):
        files = {f"{number}.txt": f"x={number}\n" for number in range(count)}
        print(f"| {count:,} files |", run_and_undo(files, "sed -i 's/=/ = /' *.txt"), "|")
    for count in (15_000, 150_000):
        rows = "".join(f"{number},a\n" for number in range(count))
        cells = run_and_undo({"rows.csv": rows}, "sed -i '1~2s/a/b/' rows.csv")
        print(f"| Every other line of {len(rows) // 1000:,} kB |", cells, "|")


if __name__ == "__main__":
    main()
