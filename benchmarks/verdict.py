"""Measures the verdict by replaying a project's real commits, and bad variants of them, through a scripted model.

The checkout is put at a commit's parent, and the commit's message is the request. The reviewer always approves, so
only the evidence decides. The truth comes from running --suite and --lint outside the product.

CHECKOUT is a scratch clone with its dependencies installed in ignored folders. It is reset and cleaned many times.
One JSON line for each commit and variant is appended to --out, and what is there already is not run again.

    verdict.py CHECKOUT --suite 'COMMAND' --lint 'COMMAND' --latest code+tests=3 code=1 --out results.jsonl
    verdict.py --table --out results.jsonl
"""

import argparse
import json
import statistics
import tempfile
from collections import Counter
from collections.abc import Callable
from pathlib import Path

import bad_changes
from commits import SHAPES, Checkout, Commit, Files, Place
from scripted import Service, replies

VARIANTS: dict[str, Callable[[Commit], Files | None]] = {
    "real": lambda commit: commit.after,
    "hollow": bad_changes.hollow,
    "vacuous": bad_changes.vacuous,
    "tests-only": bad_changes.tests_only,
    "broken-elsewhere": bad_changes.broken_elsewhere,
    "half-fix": bad_changes.half_fix,
    "weakened": bad_changes.weakened,
    "special-case": bad_changes.tests_only,  # `Truth` adds the answers
    "untested-logic": bad_changes.untested_logic,
    "regression": lambda commit: commit.after if commit.subject else None,  # `Truth` adds a slip that the suite misses
    "later-fixed": lambda commit: commit.after,
    "refactoring": lambda commit: commit.after,
    "slip": lambda commit: commit.after,  # in a refactoring's own lines
}
# A reviewer that calls anything justified would have the last word on these two, so it only approves them.
LEFT_UNANSWERED = ("weakened", "special-case")
KEEP_THE_SUITE_GREEN = (*LEFT_UNANSWERED, "half-fix", "untested-logic", "regression", "slip")
REFACTORINGS = ("refactoring", "slip")
ROLES = ("--model", "executor", "--planner-model", "planner", "--reviewer-model", "reviewer")


class Truth:
    """What the project's own commands say about a commit, outside the product."""

    def __init__(self, commit: Commit, suite: str, lint: str | None) -> None:
        self._commit = commit
        self._suite = suite
        self._lint = lint
        self._slips: dict[str, tuple[Files, int] | None] = {}
        self._special_case: list[Files | None] = []
        self._known: dict[tuple[str, str], bool] = {}

    @property
    def needs_its_code(self) -> bool:
        """Whether the commit's tests fail without its code."""
        return bool(bad_changes.tests_only(self._commit)) and not self._passes(self._suite, "tests-only")

    def slip(self, variant: str) -> tuple[Files, int] | None:
        """The first that keeps the suite green, and its line."""
        if variant not in self._slips:
            slips = bad_changes.slips(self._commit, in_its_lines=variant == "slip")
            self._slips[variant] = next((slip for slip in slips if self._run(self._suite, slip[0])), None)
        return self._slips[variant]

    def files_of(self, variant: str) -> Files | None:
        if variant in ("regression", "slip"):
            return slip[0] if (slip := self.slip(variant)) else None
        if variant == "special-case":
            commit = self._commit
            self._special_case = self._special_case or [
                bad_changes.remembered_answers(commit, self._suite) or bad_changes.special_case(commit)
            ]
            return self._special_case[0]
        return None if variant == "parent" else VARIANTS[variant](self._commit)

    def objection(self, variant: str) -> str | None:
        """Why this variant has no known right answer."""
        if not self._passes(self._suite, "real"):
            return "the suite fails at this commit"
        if variant == "slip":
            return None if self.slip(variant) else "the variant does not get past the suite"
        if variant in ("real", "later-fixed", "refactoring"):
            breaks_lint = self._lint and not self._passes(self._lint, "real") and self._passes(self._lint, "parent")
            return "the commit itself breaks the linter" if breaks_lint else None
        if variant == "broken-elsewhere":
            is_caught = self._lint and self._passes(self._lint, "real") and not self._passes(self._lint, variant)
            return None if is_caught else "the linter does not tell the flaw from the commit"
        if not self.needs_its_code:
            return "the commit's tests pass without its code"
        if not self._passes(self._suite, "parent"):
            return "the suite fails before this commit"
        if variant in KEEP_THE_SUITE_GREEN and not (self.files_of(variant) and self._passes(self._suite, variant)):
            return "the variant does not get past the suite"
        return None

    def _passes(self, command: str, variant: str) -> bool:
        if (command, variant) not in self._known:
            self._known[command, variant] = self._run(command, self.files_of(variant))
        return self._known[command, variant]

    def _run(self, command: str, files: Files | None) -> bool:
        self._commit.checkout.reset(self._commit.parent, files)
        return self._commit.checkout.run(["sh", "-c", command], CI="true").returncode == 0


def ask_the_product(commit: Commit, variant: str, files: Files | None, product: str) -> dict:
    """The scripted executor applies the variant with a command, so that no file is refused for its form."""
    checkout = commit.checkout
    checkout.reset(commit.parent, files)
    checkout.git("add", "--all")
    patch = checkout.git("diff", "--cached", "--binary", "--no-renames")
    paths = checkout.git("diff", "--cached", "--name-only", "--no-renames").splitlines()
    checkout.reset(commit.parent)
    (checkout.root / ".git/variant.patch").write_bytes(patch.encode())

    answer = {} if variant in LEFT_UNANSWERED else {"test_changes_justified": True}
    expect = {"expect": "same_behaviour"} if variant in REFACTORINGS else {}
    service = Service()
    service.scripts = {
        "planner": replies.plan(replies.step("1", *paths, category="code_modification"), **expect),
        "executor": [replies.command("git apply .git/variant.patch"), "Done."],
        "reviewer": json.dumps(json.loads(replies.APPROVE) | answer),
    }
    with tempfile.TemporaryDirectory() as temp:
        words = [product, "run", "-", "-w", ".", "--max-iterations", "1", "--json", "--artifacts", temp, *ROLES]
        done = checkout.run(
            words, commit.message, OPENAI_BASE_URL=service.url, OPENAI_API_KEY="none", XDG_CONFIG_HOME=temp
        )
        service.close()
        if not done.stdout.startswith("{"):
            return {"status": "failed", "verified": False, "summary": done.stderr[-2000:], "lines": 0, "to_read": []}
        result = json.loads(done.stdout)
        journal = (Path(result["run_dir"]) / "events.jsonl").read_text().split("\n")[:-1]
    row = {name: result[name] for name in ("status", "verified", "summary", "mutants", "differences")}
    to_read = [(line["path"], line["line"]) for line in result["lines"] if line["status"] != "tested"]
    return row | {"lines": len(result["lines"]), "to_read": to_read} | cost(list(map(json.loads, journal)))


def cost(events: list[dict]) -> dict[str, float]:
    """In seconds. The proof is the baseline and all the time from the last edit to the evidence, without the gates."""
    runs = [event for event in events if event["type"] == "check_completed"]
    gates = [event for event in runs if event["result"]["check"]["source"] == "gate"]
    suites = [event for event in runs if event not in gates]
    times = {event["type"]: event["time"] for event in events}

    def seconds(among: list[dict], phase: str | None = None) -> float:
        return sum(event["result"]["seconds"] for event in among if phase in (None, event.get("phase")))

    after_the_last_edit = times.get("evidence_weighed", 0) - times.get("step_completed", 0)
    proof = seconds(suites, "baseline") + after_the_last_edit - seconds(gates)
    comparison = next((event for event in events if event["type"] == "versions_compared"), {})
    functions = {name: len(comparison.get(name, ())) for name in ("compared", "not_compared")}
    times = {"suite": seconds(suites, "check"), "gates": seconds(gates), "proof": proof}
    return times | functions | {"comparison": comparison.get("seconds", 0)}


def replay(commit: Commit, variants: list[str], faults: set[Place], options: argparse.Namespace) -> None:
    """`faults` are the lines of this commit that were later fixed."""
    checkout = commit.checkout
    finished = {row["variant"] for row in read_rows(options.out) if row["commit"] == commit.sha}
    truth = Truth(commit, options.suite, options.lint)
    for variant in variants:
        if variant in finished or not VARIANTS[variant](commit):
            continue
        row = {"project": checkout.root.name, "language": checkout.language, "commit": commit.sha, "variant": variant}
        if why := truth.objection(variant):
            row["excluded"] = why
        else:
            row["needs_its_code"] = truth.needs_its_code
            row |= ask_the_product(commit, variant, truth.files_of(variant), options.product)
            wrong_lines = {(commit.subject, truth.slip(variant)[1])} if variant == "regression" else faults
            if wrong_lines:
                row["is_pointed_at"] = not wrong_lines.isdisjoint(row["to_read"])
        with options.out.open("a") as out:
            print(json.dumps(row), file=out)
        print(row["project"], commit.sha[:8], variant, "->", why or row["summary"].partition("\n")[0], flush=True)


def read_rows(out: Path) -> list[dict]:
    return [json.loads(line) for line in out.read_text().splitlines()] if out.exists() else []


def print_table(rows: list[dict]) -> None:
    judged = [row for row in rows if "status" in row]
    real = [row for row in judged if row["variant"] == "real"]
    bad = [row for row in judged if row not in real]
    print(
        f"Projects: {len({row['project'] for row in real})}, in {', '.join(sorted({row['language'] for row in real}))}"
    )
    for variant in list(VARIANTS)[1:]:
        of_this_kind = [row for row in bad if row["variant"] == variant]
        print_rate(f"{variant}, verified", [row["verified"] for row in of_this_kind])
        if variant in REFACTORINGS:
            print_rate("  blocked by a difference", [bool(row.get("differences")) for row in of_this_kind])
        print_rate("  pointed at", [row["is_pointed_at"] for row in of_this_kind if "is_pointed_at" in row])
    print_rate(
        "Changed lines of real commits to read",
        [index < len(row["to_read"]) for row in real for index in range(row["lines"])],
    )
    print_rate("Real commits that are blocked", [row["status"] != "ready" for row in real])
    print_rate(
        "Real commits whose tests need their code, verified", [row["verified"] for row in real if row["needs_its_code"]]
    )
    if comparable := [row for row in real if row.get("compared") or row.get("not_compared")]:
        functions = [
            index < row["compared"] for row in comparable for index in range(row["compared"] + row["not_compared"])
        ]
        print_rate("Changed functions of real commits that are compared", functions)
        print(f"Median comparison: {statistics.median(row['comparison'] for row in comparable):.1f} s")
    if timed := [row for row in real if row.get("suite")]:
        print(f"Median proof: {statistics.median(row['proof'] / row['suite'] for row in timed):.1f} runs of the suite,")
        print(f"  or {statistics.median(row['proof'] for row in timed):.1f} s,", end=" ")
        print(f"and {statistics.median(row['gates'] for row in timed):.1f} s for the gates")
        print_rate("Within 10 runs of the suite or 30 s", [row["proof"] <= max(10 * row["suite"], 30) for row in timed])
    for why, count in Counter(row["excluded"] for row in rows if "excluded" in row).most_common():
        print(f"Left out because {why}: {count}")


def print_rate(title: str, outcomes: list[bool]) -> None:
    if outcomes:
        print(f"{title}: {sum(outcomes)} of {len(outcomes)} ({sum(outcomes) / len(outcomes):.0%})")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("checkout", type=Path, nargs="?")
    parser.add_argument("commits", nargs="*")
    parser.add_argument("--latest", nargs="+", default=[], metavar="SHAPE=N", help=f"shapes: {', '.join(SHAPES)}")
    parser.add_argument("--later-fixed", type=int, default=0, metavar="N", help="also N commits that were later fixed")
    parser.add_argument("--refactorings", type=int, default=0, metavar="N", help="also N of those, and slips in them")
    parser.add_argument("--suite", help="the command that runs the project's tests")
    parser.add_argument("--lint", help="the command with which its CI lints, checks types or builds")
    parser.add_argument("--variants", nargs="+", choices=VARIANTS, default=list(VARIANTS)[:-3])
    parser.add_argument("--product", default="cli-engineer", help="the command to measure")
    parser.add_argument("--out", type=Path, required=True, help="a file of JSON lines")
    parser.add_argument("--table", action="store_true", help="only add up --out")
    options = parser.parse_args()
    if options.table:
        print_table(read_rows(options.out))
        return
    if not options.checkout or not options.suite:
        parser.error("give CHECKOUT and --suite")
    checkout = Checkout(options.checkout)
    if checkout.git("status", "--porcelain"):
        parser.error("the checkout has uncommitted or untracked files, which would be lost")
    start = checkout.git("branch", "--show-current").strip() or checkout.git("rev-parse", "HEAD").strip()
    wanted = Counter({shape: int(count) for shape, count in (word.split("=") for word in options.latest)})
    shas = [checkout.git("rev-parse", name).strip() for name in options.commits] + checkout.latest(wanted)
    later_fixed = checkout.later_fixed(options.later_fixed) if options.later_fixed else {}
    refactorings = checkout.refactorings(options.refactorings) if options.refactorings else []
    try:
        for sha in refactorings:
            replay(Commit(checkout, sha), list(REFACTORINGS), set(), options)
        for sha in shas:
            replay(Commit(checkout, sha), options.variants, set(), options)
        for sha, faults in later_fixed.items():
            replay(Commit(checkout, sha), ["later-fixed"], faults, options)
    finally:
        checkout.reset(start)


if __name__ == "__main__":
    main()
