"""What a JavaScript project needs installed, what the user has of that, and how its package manager is run."""

import json
import os
import re
import shutil
import subprocess
from collections.abc import Iterator
from pathlib import Path

from cli_engineer.toolchains.node.checks import manager_of, pinned_manager
from cli_engineer.toolchains.preparing import LENT_MARK, Manager, Needs, Setup
from cli_engineer.toolchains.project_files import table
from cli_engineer.toolchains.reports import json_object
from cli_engineer.toolchains.toolchain import Preparing, Project, Site

# npm will not print an address that has a password in it, unless it is one of a list.
_ASK_NPM = """npm config list --json | node -e '
for (const [name, value] of Object.entries(JSON.parse(require("fs").readFileSync(0)))) {
  if (/(^|:)registry$/.test(name)) console.log(value)
  if (/^(https-)?proxy$/.test(name) && value) console.log("proxy", value)
}'; echo "$npm_config_registry $NPM_CONFIG_REGISTRY"; sed -n 's/^[^#;=]*registry *= *//p' ~/.npmrc"""
_ASK_YARN = "yarn config get registry; yarn config get npmRegistryServer"
_ASK_BUN = 'echo "$BUN_CONFIG_REGISTRY"; grep -v "^ *#" ~/.bunfig.toml'

MANAGERS = (
    Manager(programs=r"\b(npm|pnpm|yarn|bun)\b", question=_ASK_NPM),
    Manager(programs=r"\byarn\b", question=_ASK_YARN),
    Manager(programs=r"\bbun\b", question=_ASK_BUN),
)

# A package's script may want more than an index, and the tests can often do without what it would fetch.
_COMMANDS_AND_FALLBACKS = {
    "npm": ("npm install --include=dev", "--ignore-scripts --legacy-peer-deps"),
    "pnpm": ("pnpm install --no-frozen-lockfile", "--ignore-scripts --config.engine-strict=false"),
    "yarn": ("yarn install", "--ignore-scripts --ignore-engines"),
    "bun": ("bun install", "--ignore-scripts"),
}
_USUAL_VERSIONS = {"pnpm": "10", "yarn": "1", "bun": "1"}
_PNPM_BY_ITS_LOCK_FILE = {"5": "7", "6": "8"}
_SCRIPTS_OF_AN_INSTALL = ("preinstall", "install", "postinstall", "prepare")
_ONLY_DESCRIBES = ("version", "description", "keywords", "author", "contributors", "files", "exports", "jest", "ava")
_PLAIN_RANGE = re.compile(r"([\^~]?)(\d+)\.(\d+)\.(\d+)")


def _needs(project: Project, site: Site) -> Needs | None:
    manifest = json_object(project.text("package.json"))
    wanted = table(manifest, "dependencies") | table(manifest, "devDependencies")
    if not wanted and not _is_a_workspace(project.root):
        return None
    if (project.root / ".pnp.cjs").exists():  # yarn's own way of finding packages, which has no folder to look in
        return None
    folders = [folder / "node_modules" for folder in (project.root, *project.root.parents)]
    folders = [folder for folder in folders if folder.is_dir() and not (folder / LENT_MARK).exists()]
    versions = {name: _version_of(name, folders) for name in wanted}
    requirements = {name: f"{name}@{wanted[name]}" for name in wanted}
    outdated = [name for name, version in versions.items() if version and not _is_in_range(version, str(wanted[name]))]
    missing = [requirements[name] for name, version in versions.items() if version is None]
    command, options = _COMMANDS_AND_FALLBACKS[manager_of(project.root)]
    return Needs(
        steps=(Setup(command, fallback=f"{command} {'--mode=skip-build' if _has_a_newer_yarn(project) else options}"),),
        requirements=tuple(requirements.values()),
        missing=tuple(missing if wanted or folders else ["the packages of its workspaces"]),
        outdated=tuple(requirements[name] for name in outdated),
        has_an_environment=project.root / "node_modules" in folders,
        files=(".npmrc",),
        covers_its_packages=_is_a_workspace(project.root),
        hindrance=_hindrance(project, site),
        misfit=_misfit(str(table(manifest, "engines").get("node", "")), site),
    )


def _misfit(wanted: str, site: Site) -> str:
    oldest = min(map(int, re.findall(r"(?<![\d.<])\d+", wanted)), default=0)
    node = shutil.which("node")
    if not oldest or not node:
        return ""
    version = subprocess.run([node, "--version"], cwd=site.temp, capture_output=True, text=True).stdout.strip()
    major = re.match(r"v(\d+)", version)
    if not major or int(major[1]) >= oldest:
        return ""
    return f"The project asks for Node {wanted}, and the one on your PATH is {version}."


def _is_a_workspace(folder: Path) -> bool:
    manifest, of_pnpm = (
        file.read_text(errors="replace") if file.is_file() else ""
        for file in (folder / "package.json", folder / "pnpm-workspace.yaml")
    )
    return "workspaces" in json_object(manifest) or bool(re.search(r"^packages:", of_pnpm, re.MULTILINE))


def _hindrance(project: Project, site: Site) -> str:
    for below, folder in zip((site.origin, *site.origin.parents), site.origin.parents, strict=False):
        if (below / ".git").exists() or any(project.root.glob("*lock*")):
            break
        if _is_a_workspace(folder):
            return f"This package is installed with the workspace around it. Give -w {folder}."
    return ""


def _version_of(name: str, folders: list[Path]) -> str | None:
    for manifest in filter(os.path.isfile, (folder / name / "package.json" for folder in folders)):
        return str(json_object(manifest.read_text(errors="replace")).get("version", ""))
    return "" if any((folder / name).exists() for folder in folders) else None


def _is_in_range(version: str, wanted: str) -> bool:
    """Any version is, where the range is of a rarer kind."""
    have, want = _PLAIN_RANGE.match(version), _PLAIN_RANGE.fullmatch(wanted)
    if not have or not want:
        return True
    ours, theirs = ([int(part) for part in found.groups()[1:]] for found in (have, want))
    fixed_parts = {"": 3, "~": 2, "^": 1 if theirs[0] else 2}[want[1]]
    return ours >= theirs and ours[:fixed_parts] == theirs[:fixed_parts]


def _has_a_newer_yarn(project: Project) -> bool:
    name, version = pinned_manager(project.text("package.json"))
    return (name == "yarn" and not version.startswith("1.")) or "__metadata:" in project.text("yarn.lock")[:1000]


def _groundwork(project: Project, commands: str) -> Iterator[Setup]:
    """A manager that the project pins is always fetched, as the user's own would go and fetch it later."""
    pinned, version = pinned_manager(project.text("package.json"))
    for name, usual in _USUAL_VERSIONS.items():
        if not re.search(rf"\b{name}\s", commands) or (name != pinned and shutil.which(name)):
            continue
        package = name
        if name == "yarn" and _has_a_newer_yarn(project):
            package, usual = "@yarnpkg/cli-dist", "4"
        if name == "pnpm" and (lock := re.match(r"lockfileVersion: .?(\d)\.", project.text("pnpm-lock.yaml"))):
            usual = _PNPM_BY_ITS_LOCK_FILE.get(lock[1], usual)
        fetch = f'npm install --prefix "$TOOLS" {package}@{{}} && {name} --version'
        wanted = version if name == pinned else usual
        yield Setup(f"npm install {package}@{wanted}", stand_in=fetch.format(wanted), fallback=fetch.format(usual))


def _first_steps(project: Project) -> Iterator[Setup]:
    """Compiled packages belong to one Node, whose path thus becomes part of what the environment is made from."""
    node = os.path.realpath(shutil.which("node") or "node")
    yield Setup(f"{node} --version", stand_in="")


def _essence(name: str, text: str) -> str:
    manifest = json_object(text) if name == "package.json" else {}
    if not manifest:
        return text
    scripts = {script: table(manifest, "scripts").get(script) for script in _SCRIPTS_OF_AN_INSTALL}
    return json.dumps(manifest | dict.fromkeys(_ONLY_DESCRIBES) | {"scripts": scripts}, sort_keys=True)


PREPARING = Preparing(
    name="node",
    needs=_needs,
    groundwork=_groundwork,
    first_steps=_first_steps,
    manifests=(
        r"package(-lock)?\.json|npm-shrinkwrap\.json|pnpm-(lock|workspace)\.yaml|yarn\.lock|bun\.lockb?",
        r"\.yarnrc(\.yml)?|.*\.patch",
    ),
    essence=_essence,
    variables={
        "NODE_ENV": "development",
        "HUSKY": "0",
        "npm_config_audit": "false",
        "npm_config_fund": "false",
        "npm_config_update_notifier": "false",
        "npm_config_package_import_method": "clone-or-copy",  # commands can write pnpm's store
        "pnpm_config_package_import_method": "clone-or-copy",
        "YARN_ENABLE_IMMUTABLE_INSTALLS": "false",
        "YARN_ENABLE_TELEMETRY": "0",
        "CYPRESS_INSTALL_BINARY": "0",
        "PLAYWRIGHT_SKIP_BROWSER_DOWNLOAD": "1",
        "PUPPETEER_SKIP_DOWNLOAD": "1",
    },
)
