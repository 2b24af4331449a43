"""How a new JavaScript project is installed and started, and which of its imports nothing provides."""

import re
import shlex
from collections.abc import Iterator
from pathlib import PurePosixPath

from cli_engineer.toolchains.node.checks import manager_of, scripts_in
from cli_engineer.toolchains.preparing import Setup
from cli_engineer.toolchains.project_files import folders_with, text_in
from cli_engineer.toolchains.reports import json_object
from cli_engineer.toolchains.toolchain import Project

IMPORTS = """
(import_statement source: (string (string_fragment) @name))
(export_statement source: (string (string_fragment) @name))
(call_expression function: (_) @call (#any-of? @call "require" "import") arguments: (_ . (string (_) @name)))
"""

_KINDS_OF_DEPENDENCIES = ("dependencies", "devDependencies", "workspaces")
_SCRIPTS_THAT_START = ("start", "dev", "serve", "preview")
_PACKAGE_NAME = re.compile(r"(@[\w.-]+/)?\w[\w.-]*(?=/|$)")
_MAY_DEFINE_AN_ALIAS = re.compile(r"([tj]sconfig.*\.json|deno\.json|\.config\.\w+|\.html)$")
_BUILT_IN = (
    "assert", "async_hooks", "buffer", "bun", "child_process", "cluster", "console", "constants", "crypto", "dgram",
    "diagnostics_channel", "dns", "domain", "events", "fs", "http", "http2", "https", "inspector", "module", "net",
    "os", "path", "perf_hooks", "process", "punycode", "querystring", "readline", "repl", "stream", "string_decoder",
    "timers", "tls", "trace_events", "tty", "url", "util", "v8", "vm", "wasi", "worker_threads", "zlib",
)  # fmt: skip


def setup(project: Project) -> Iterator[Setup]:
    manifests = {folder: text_in(project, folder, "package.json") for folder in folders_with(project, "package.json")}
    for folder, manifest in manifests.items():
        if any(map(json_object(manifest).get, _KINDS_OF_DEPENDENCIES)):
            yield Setup(f"{manager_of(project.root / folder)} install", folder=folder, downloads=True)
    for folder, manifest in manifests.items():
        if "build" in scripts_in(manifest):
            yield Setup(f"{manager_of(project.root / folder)} run build", folder=folder)


def start(project: Project) -> str | None:
    manifest = project.text("package.json")
    programs = json_object(manifest).get("bin")
    if programs and isinstance(programs, dict):
        programs = next(iter(programs.values()))
    if programs and isinstance(programs, str):
        return f"node {shlex.quote(programs)} --help"
    scripts = scripts_in(manifest)
    for name in _SCRIPTS_THAT_START:
        if name in scripts and not re.search(r"\belectron\b|\btsc\b.* (-w|--watch)$", scripts[name]):
            return f"{manager_of(project.root)} run {name}"
    return None


def missing_package(project: Project, importer: str, module: str) -> str | None:
    named = _PACKAGE_NAME.match(module)
    if named is None or named[0] in _BUILT_IN:
        return None
    name = named[0]
    for folder in PurePosixPath(importer).parents:
        packages = project.root / folder / "node_modules"
        is_the_package_itself = json_object(text_in(project, str(folder), "package.json")).get("name") == name
        if is_the_package_itself or (packages / name).exists() or (packages / "@types" / name).exists():
            return None
    return None if _is_an_alias(project, name.partition("/")[0]) else name


def _is_an_alias(project: Project, name: str) -> bool:
    """A bundler's settings or an import map can give any name to a file or an address."""
    settings = "\n".join(project.text(path) for path in project.listing() if _MAY_DEFINE_AN_ALIAS.search(path))
    is_a_key = re.search(rf"""(?<![\w/-]){re.escape(name)}(/[\w/*-]*)?["']?\s*:""", settings)
    is_a_folder = "baseUrl" in settings and any(f"/{name}" in f"/{path}" for path in project.listing())
    return bool(is_a_key) or is_a_folder
