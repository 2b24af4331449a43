"""JavaScript and TypeScript: npm, pnpm, yarn and bun."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import replace
from pathlib import Path

from cli_engineer.toolchains.node import checks, installing, running
from cli_engineer.toolchains.preparing import nearest
from cli_engineer.toolchains.toolchain import (
    Calling,
    Gates,
    Generated,
    Instrumentation,
    Language,
    Packages,
    Reporting,
    RunnerOutput,
    Running,
    Site,
    Tests,
    Toolchain,
)

_OPTIONS = r"(-\S+\s+((?!run|test|exec)\S+\s+)?)*"  # such as `--prefix web`
# Inside `eval`, the mark means the same to CommonJS, to modules and to a type checker. A page is given a function.
_TEST_FILE = (
    "globalThis.__vitest_worker__?.filepath ?? process.env.CLI_ENGINEER_TEST"
    " ?? globalThis.expect?.getState?.().testPath ?? ''"
)
_COVERAGE_MARK = (
    """eval("globalThis.process?.getBuiltinModule ? ((test) => process['markNUMBER' + test] ||= """
    """!process.getBuiltinModule('fs').appendFileSync(process.env.CLI_ENGINEER_REPORTS + '/mark-NUMBER', """
    f"""test + String.fromCharCode(10)))({_TEST_FILE}) : globalThis.cliEngineerMark?.(NUMBER)")"""
)


def _watch_function(log: str, path: str, name: str, arguments: str) -> str:
    recorder, given = json.dumps(str(Path(__file__).with_name("record-calls.cjs"))), json.dumps([log, path, name])
    loaded = f"process.getBuiltinModule('module').createRequire({recorder})({recorder})"
    return f"eval({json.dumps(f'globalThis.process?.getBuiltinModule && {loaded}(...{given}, this, {arguments})')})"


_JAVASCRIPT = Instrumentation(
    statements=r"(?!import|empty).*_statement|(lexical|variable)_declaration",
    coverage_mark=_COVERAGE_MARK,
    early_return=lambda result: "return",
    calling=Calling(
        program=("node", "--max-old-space-size=1000", str(Path(__file__).with_name("make-calls.mjs"))),
        mark="globalThis.cliEngineerReached?.add(NUMBER)",
        watch_function=_watch_function,
        constants=("null", "false", "true"),
        has_named_arguments=False,
    ),
)
_TYPESCRIPT = replace(_JAVASCRIPT, early_return=lambda result: "if (Date.now()) return undefined as any")

# The managers would otherwise fetch another version of themselves, or install again before a script.
# For a script, pnpm empties the lower-case name of a setting that is false. Capitals reach a pnpm that it starts.
_LEAVE_IT_AS_IT_IS = {
    "NPM_CONFIG_MANAGE_PACKAGE_MANAGER_VERSIONS": "false",
    "NPM_CONFIG_PACKAGE_MANAGER_STRICT": "false",
    "pnpm_config_verify_deps_before_run": "false",
    "YARN_NODE_LINKER": "node-modules",
}
_IN_HOME = (
    "~/.nvm", "$NVM_DIR", "~/.volta", "$VOLTA_HOME", "~/.fnm", "~/.local/share/fnm", "~/.nodenv", "~/.bun", "~/.deno",
    "~/.local/share/pnpm", "$PNPM_HOME", "~/.yarn", "~/.cache/yarn", "~/.yarnrc", "~/.yarnrc.yml", "$COREPACK_HOME",
    "$NODE_PATH", "$NODE_EXTRA_CA_CERTS", "$PLAYWRIGHT_BROWSERS_PATH", "~/Library/Caches/ms-playwright",
)  # fmt: skip


def _linked_packages(site: Site) -> Iterator[Path]:
    """Such as those of `npm link` and of `file:` dependencies."""
    modules = site.origin / "node_modules"
    if modules.is_symlink():
        yield modules
    for package in (*modules.glob("[!.]*"), *modules.glob("@*/*")):
        if package.is_symlink() and (package / "package.json").is_file():
            yield package


def _variables(site: Site, inherited: Mapping[str, str]) -> Mapping[str, str]:
    if site.is_clean:
        return {"NODE_PATH": ""}
    if checks.manager_of(site.project / site.package) == "npm":  # which warns of each setting that it does not know
        return {}
    return _LEAVE_IT_AS_IT_IS if nearest(site.provision.own, "node", site.package) else {}


TOOLCHAIN = Toolchain(
    order=20,
    marks=("package.json",),
    languages=(
        Language(
            name="javascript",
            suffixes=(".js", ".jsx", ".mjs", ".cjs"),
            grammar="tree_sitter_javascript:language",
            instrumentation=_JAVASCRIPT,
            imports=running.IMPORTS,
        ),
        Language(
            name="typescript",
            suffixes=(".ts", ".mts", ".cts"),
            grammar="tree_sitter_typescript:language_typescript",
            instrumentation=_TYPESCRIPT,
            imports=running.IMPORTS,
        ),
        Language(
            name="tsx",
            suffixes=(".tsx",),
            grammar="tree_sitter_typescript:language_tsx",
            instrumentation=_TYPESCRIPT,
            imports=running.IMPORTS,
        ),
    ),
    delegates_to=checks.script_behind,
    tests=Tests(
        command=checks.test_command,
        runners=(r"(npm|pnpm|yarn|bun) (run )?test", r"\b(jest|vitest|mocha|ava)\b", r"node (\S+ )*--test\b"),
        files=(r"(^|/)(__tests__|__snapshots__)/", r"\.(test|spec)\.\w+$"),
        settings=(r"package\.json", r"(jest|vitest|ava)\.config\.\w+", r"\.mocharc\.\w+"),
        scripts={"package.json": checks.test_script},
        selectors=(r"[tT]est(Match|PathIgnore)", r"exclude"),
        skips=(r"\.(skip|todo)\(", r"\bx(it|test|describe)\(", r"skip: true"),
        declarations=(r"\b(it|test)\(",),
        frameworks={"node:test": r"node:test", "vitest": r"vitest", "jest": r"\bjest\b"},
    ),
    reporting=Reporting(command=checks.with_junit_for_bun, variables=checks.variables, read=checks.read),
    gates=Gates(
        commands=checks.gates,
        programs=(rf"(npm|pnpm|yarn|bun) (run )?({checks.GATE_SCRIPT})", r"(npx |\S*/)?(eslint|prettier|tsc)"),
    ),
    output=RunnerOutput(
        noise=(r" *ok \d", r" *[✓✔] ", r"(Test results|JSON report) written to", r"For help, run: pnpm"),
        no_tests=(r"No tests? (files )?found", r"^. (tests|pass) 0$", r"^ *0 passing"),
        cannot_start=(r"Missing script", r"^(/bin/)?sh: .*not found$"),
        missing_package=(
            r"""Cannot find (?:module|package) ['"](@?\w[\w.-]*)[^'"]*['"](?! or its|\. Did you mean to set)""",
        ),
        missing_program=(r"spawn(?:Sync)? (\S+) ENOENT",),
        refused_download=(r"\bENOTCACHED\b", r"\bERR_PNPM_NO_OFFLINE_"),
    ),
    packages=Packages(
        installs=(rf"\b(npm|pnpm|yarn|bun)\s+{_OPTIONS}(i|install|ci|add|update)\b", r"\byarn\s*($|[;&])"),
        managers=installing.MANAGERS,
        index_variables=(r"(?i:npm_config_\S*(registry|auth)\w*)", r"NPM_TOKEN|NODE_AUTH_TOKEN|YARN_NPM_\w+"),
        proxy_variables=("npm_config_proxy", "npm_config_https_proxy"),
        chatter=(r"npm (warn|notice|(error|ERR!)( A complete log| code| \d*\s*$|$))", r"Progress: ", r"info Visit"),
        unreachable=(r"ENOTFOUND|EAI_AGAIN|ECONNREFUSED|ETIMEDOUT|ERR_PNPM_META_FETCH_FAIL",),
        installed=lambda site: site.project.glob("node_modules/[!.]*"),
        manifests={"npm": "package.json", "pnpm": "package.json", "yarn": "package.json"},
        manifest_options=("--prefix",),
        offline={"npm_config_offline": "true"},
        caches={
            "npm_config_cache": "npm",
            "PNPM_HOME": "pnpm",
            "YARN_CACHE_FOLDER": "yarn",
            "YARN_GLOBAL_FOLDER": "yarn-global",
            "BUN_INSTALL_CACHE_DIR": "bun",
        },
        borrowed={
            "XDG_CACHE_HOME": (".cache/ms-playwright", ".cache/puppeteer", ".cache/Cypress", ".cache/node"),
        },
        unpacked={"PNPM_HOME": (".local/share/pnpm", ".tools/*/*")},  # the versions of pnpm that projects pin
        elsewhere=_linked_packages,
        in_home=_IN_HOME,
        from_above=("node_modules", ".nvmrc", ".node-version"),
        registry_tokens=(".npmrc", ".bunfig.toml"),
    ),
    preparing=installing.PREPARING,
    running=Running(setup=running.setup, start=running.start, missing_package=running.missing_package),
    generated=Generated(
        ignored=("node_modules/", "dist/", "build/", "coverage/", ".next/", ".svelte-kit/", "*.tsbuildinfo"),
        dependency_folders=("node_modules", "bower_components"),
        name_the_project=(".bin/*", ".modules.yaml"),
        caches=(r"\.next",),
        build_folders=("dist", "build", "coverage"),
        lock_files=(r"-lock\.(json|yaml)", r"\.min\.\w+", r"\.map"),
    ),
    variables=_variables,
)
