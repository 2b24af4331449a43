"""JavaScript and TypeScript: npm, pnpm, yarn and bun."""

import json

from cli_engineer.toolchains.toolchain import Generated, Language, Packages, Project, RunnerOutput, Tests, Toolchain

_MANAGERS_BY_LOCK_FILE = {"pnpm-lock.yaml": "pnpm", "yarn.lock": "yarn", "bun.lock": "bun"}
_PLACEHOLDER_SCRIPT = "no test specified"  # what `npm init` writes
_OPTIONS = r"(-\S+\s+((?!run|test|exec)\S+\s+)?)*"  # such as `--prefix web`
_NOT_RUN = r".*# (?:SKIP|TODO)"


def _test_script(package_json: str) -> str:
    try:
        return str(json.loads(package_json)["scripts"]["test"])
    except (ValueError, KeyError, TypeError, RecursionError):
        return ""


def _test_command(project: Project) -> str | None:
    script = _test_script(project.text("package.json"))
    if not script or _PLACEHOLDER_SCRIPT in script:
        return None
    for lock_file, manager in _MANAGERS_BY_LOCK_FILE.items():
        if (project.root / lock_file).exists():
            return f"{manager} test"
    return "npm test"


TOOLCHAIN = Toolchain(
    order=20,
    marks=("package.json",),
    languages=(
        Language(
            name="javascript",
            suffixes=(".js", ".jsx", ".mjs", ".cjs"),
            grammar="tree_sitter_javascript:language",
        ),
        Language(
            name="typescript",
            suffixes=(".ts", ".mts", ".cts"),
            grammar="tree_sitter_typescript:language_typescript",
        ),
        Language(name="tsx", suffixes=(".tsx",), grammar="tree_sitter_typescript:language_tsx"),
    ),
    tests=Tests(
        command=_test_command,
        runners=(r"(npm|yarn) (run )?test",),
        files=(r"(^|/)(__tests__|__snapshots__)/", r"\.(test|spec)\.\w+$"),
        settings=(r"package\.json", r"(jest|vitest)\.config\.\w+", r"\.mocharc\.\w+"),
        scripts={"package.json": _test_script},
        selectors=(r"[tT]est(Match|PathIgnore)", r"exclude"),
        skips=(r"\.(skip|only|todo)\(", r"\bx(it|test|describe)\(", r"skip: true"),
        declarations=(r"\b(it|test)\(",),
        frameworks={"node:test": r"node:test", "vitest": r"vitest", "jest": r"\bjest\b"},
    ),
    output=RunnerOutput(
        results=(
            rf"^ *(?:(?P<passed>ok)|not ok) \d+ (?:- )?(?P<name>(?!{_NOT_RUN}).+)$",  # TAP
            rf"^ *(?:(?P<passed>[✓✔])|[✕✖]) (?P<name>(?!failing tests:|{_NOT_RUN}).+?)(?: \([\d.]+ ?m?s\))?$",
        ),
        noise=(r" *ok \d", r" *[✓✔] "),
        no_tests=(r"No tests? (files )?found", r"^. (tests|pass) 0$", r"^ *0 passing"),
        some_passed=(r"\b[1-9]\d* passed",),
        cannot_start=(r"Missing script",),
    ),
    packages=Packages(
        installs=(rf"\b(npm|pnpm|yarn|bun)\s+{_OPTIONS}(i|install|ci|add|update)\b", r"\byarn\s*($|[;&])"),
        manifests={"npm": "package.json", "pnpm": "package.json", "yarn": "package.json"},
        manifest_options=("--prefix",),
        offline={"npm_config_offline": "true"},
        caches={"npm_config_cache": "npm", "PNPM_HOME": "pnpm", "YARN_CACHE_FOLDER": "yarn"},
        borrowed={"XDG_CACHE_HOME": (".cache/ms-playwright", ".cache/puppeteer", ".cache/Cypress", ".cache/node")},
        registry_tokens=(".npmrc",),
    ),
    generated=Generated(
        dependency_folders=("node_modules", "bower_components"),
        caches=(r"\.next",),
        lock_files=(r"-lock\.(json|yaml)", r"\.min\.\w+", r"\.map"),
    ),
)
