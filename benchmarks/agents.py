"""How to start each agent against the scripted model, and what it has to be told to write or edit one file."""

import shlex
import sys
from dataclasses import astuple, dataclass
from pathlib import Path

from aider_rival import seed_price_list
from scripted import Reply, Service, replies

PEERS = {
    "aider": "aider-chat/bin/aider",
    "mini-swe-agent": "mini-swe-agent/bin/mini",
    "gptme": "gptme/bin/gptme",
    "Codex CLI": "codex/node_modules/.bin/codex",
}
MODEL = "gpt-4o"
DONE = "Done."
MINI_IS_DONE = "echo COMPLETE_TASK_AND_SUBMIT_FINAL_OUTPUT"
CODEX_SETTINGS = """model = "gpt-4o"
model_provider = "mock"
check_for_update_on_startup = false
web_search = "disabled"
analytics.enabled = false
feedback.enabled = false
otel.metrics_exporter = "none"
features.plugins = false
features.apps = false
model_providers.mock = {name = "mock", base_url = "URL", env_key = "OPENAI_API_KEY", wire_api = "responses"}
"""


@dataclass(frozen=True)
class Job:
    """A request, and the line that it is to leave in a file."""

    request: str
    path: str
    new: str
    old: str = ""
    """Empty for a new file."""


@dataclass(frozen=True)
class Agent:
    """CLI Engineer or one of its peers."""

    name: str
    program: Path

    def prepare(self, job: Job, home: Path, service: Service) -> tuple[list[str], dict[str, str]]:
        """Scripts the service. Returns the command and its environment, with every call home switched off."""
        env = environment(home, service)
        service.scripts = {MODEL: self._script(job), "gpt-4o-mini": "Small change"}
        match self.name:
            case "aider":
                seed_price_list(self.program, home)
                words = ["--model", f"openai/{MODEL}", "--yes-always", "--no-analytics", "--no-check-update"]
                words += ["--no-show-release-notes", "--no-detect-urls", "-m", job.request, *[job.path] * bool(job.old)]
            case "mini-swe-agent":
                env |= {"MSWEA_CONFIGURED": "true", "MSWEA_COST_TRACKING": "ignore_errors"}
                words = ["-m", f"openai/{MODEL}", "-y", "--exit-immediately", "-t", job.request]
            case "gptme":
                vocabularies = next(
                    self.program.parents[2].glob("aider-chat/lib/*/*/litellm/litellm_core_utils/tokenizers")
                )
                env |= {
                    "GPTME_TELEMETRY_ENABLED": "false",
                    "GPTME_NO_LOCAL_DISCOVERY": "1",
                    "TIKTOKEN_CACHE_DIR": str(vocabularies),
                }
                words = ["-n", "-m", f"local/{MODEL}", job.request]
            case "Codex CLI":
                (home / ".codex").mkdir(exist_ok=True)
                (home / ".codex/config.toml").write_text(CODEX_SETTINGS.replace("URL", service.url))
                words = ["exec", "-s", "workspace-write", job.request]
            case _:
                words = [job.request, "--model", MODEL, "-w", "."]
        return [str(self.program), *words], env

    def _script(self, job: Job) -> object:
        _, path, new, old = astuple(job)
        shell = f"sed -i {shlex.quote(f's/{old}/{new}/')} {path}" if old else f"echo {shlex.quote(new)} > {path}"
        match self.name:
            case "aider":
                hunk = replies.hunks((old, new)).replace("SEARCH\n\n", "SEARCH\n")
                return f"{path}\n```python\n{hunk}```\n"
            case "mini-swe-agent":
                return [Reply("Working.", [("bash", {"command": line})]) for line in (shell, MINI_IS_DONE)]
            case "gptme":
                patch = f"<<<<<<< ORIGINAL\n{old}\n=======\n{new}\n>>>>>>> UPDATED"
                act = (
                    replies.call("patch", path=path, patch=patch)
                    if old
                    else replies.call("save", path=path, content=f"{new}\n")
                )
                turns = iter([act])
                return lambda request: (
                    next(turns, Reply(DONE, [("complete", {})])) if request.body.get("stream") else "Title"
                )
            case "Codex CLI":
                return [replies.call("exec_command", cmd=shell), DONE]
        change = replies.edit(path, (old, new)) if old else replies.block(path, f"{new}\n")
        return [replies.writing(path), change, replies.APPROVE]


def environment(home: Path, service: Service) -> dict[str, str]:
    home.mkdir(parents=True, exist_ok=True)
    (home / ".gitconfig").write_text("[user]\nname = Test\nemail = test@example.invalid\n[gc]\nauto = 0\n")
    lists = ("MODEL_COST_MAP", "ANTHROPIC_BETA_HEADERS", "AUTOROUTER_PRESETS", "BLOG_POSTS", "POLICY_TEMPLATES")
    return {
        "HOME": str(home),
        "PATH": "/usr/bin:/bin",
        "LANG": "C.UTF-8",
        "TERM": "dumb",
        "SHELL": "/bin/bash",
        "OPENAI_API_KEY": "sk-none",
        "OPENAI_BASE_URL": service.url,
        "OPENAI_API_BASE": service.url,
        "DO_NOT_TRACK": "1",
        "BROWSER": "true",
        **{f"LITELLM_LOCAL_{name}": "True" for name in lists},
    }


OURS = Agent("CLI Engineer", Path(sys.executable).with_name("cli-engineer"))
