"""Ruby: minitest, test-unit and RSpec; RubyGems and Bundler."""

import re
from collections.abc import Iterator, Mapping
from pathlib import Path

from cli_engineer.core.text import joined
from cli_engineer.toolchains.preparing import Manager
from cli_engineer.toolchains.reports import Recording
from cli_engineer.toolchains.toolchain import (
    Gates,
    Generated,
    Instrumentation,
    Language,
    Packages,
    Project,
    Reporting,
    RunnerOutput,
    Tests,
    Toolchain,
)

_SPEC_FILE = re.compile(r"spec/.*_spec\.rb")
_TEST_FILE = re.compile(r"test/(.*/)?(test_[^/]*|[^/]*_test)\.rb")
_TEST_TASK = re.compile(r"TestTask|\btask[ (]+(:test\b|test:)")
_LOAD_EVERY_TEST = """ruby -Ilib -Itest -e 'Dir["./test/**/{test_*,*_test}.rb"].each { |f| require f }'"""


def _test_command(project: Project) -> str | None:
    paths = project.listing()
    bundler = "bundle exec " if "Gemfile" in paths else ""
    if any(map(_SPEC_FILE.fullmatch, paths)):
        return f"{bundler}rspec"
    if not any(map(_TEST_FILE.fullmatch, paths)):
        return None
    if "bin/rails" in paths:
        return "bin/rails test"
    if _TEST_TASK.search(project.text("Rakefile")):
        return f"{bundler}rake test"
    return bundler + _LOAD_EVERY_TEST


def _gates(project: Project) -> Iterator[str]:
    if project.text(".rubocop.yml"):
        yield "bundle exec rubocop" if project.text("Gemfile") else "rubocop"


def _preloading(recording: Recording, inherited: Mapping[str, str]) -> dict[str, str]:
    """By name and not by path, because RUBYOPT cannot hold a space."""
    return {
        "RUBYLIB": joined([inherited.get("RUBYLIB", ""), str(Path(__file__).parent)], ":"),
        "RUBYOPT": joined([inherited.get("RUBYOPT", ""), "-rcli_engineer_report"], " "),
    }


_INSTRUMENTATION = Instrumentation(
    statements=r"(?!rescue|ensure|else|method$|singleton|class$|module|heredoc|uninterpreted).*",
    coverage_mark="""$markNUMBER ||= File.write(File.join(ENV["CLI_ENGINEER_REPORTS"], "mark-NUMBER"), "")""",
    early_return=lambda result: "return nil if true",
    nothing="nil",
)

TOOLCHAIN = Toolchain(
    marks=("Gemfile",),
    languages=(
        Language(
            name="ruby",
            suffixes=(".rb", ".rake", ".gemspec"),
            grammar="tree_sitter_ruby:language",
            function_nodes=("method", "singleton_method"),
            type_nodes=("class", "module"),
            instrumentation=_INSTRUMENTATION,
        ),
    ),
    tests=Tests(
        command=_test_command,
        runners=(r"\brspec\b", r"\b(rake|rails) (test|spec)\b", r"\bruby .*-Itest\b"),
        files=(r"_spec\.rb$",),
        settings=(r"Rakefile", r"\.rspec"),
        selectors=(r"\.(pattern|test_files)\b", r"--(tag|pattern|example)\b"),
        skips=(r"(?m:^\s*(skip|pending|omit|xit|xdescribe|xcontext)( ['\"]|$))",),
        declarations=(r"(?m:^\s*(it|test|specify) ['\"])",),
        frameworks={"minitest": r"Minitest|minitest/", "RSpec": r"\bRSpec\b", "test-unit": r"Test::Unit"},
    ),
    reporting=Reporting(variables=_preloading),
    gates=Gates(commands=_gates, programs=(r"(bundle exec )?rubocop",)),
    output=RunnerOutput(
        no_tests=(r"^0 (runs|tests), 0 assertions", r"^0 examples, 0 failures$"),
        cannot_start=(r"Bundler::GemNotFound", r"Could not find .* in locally installed gems", r"Run `bundle install`"),
        missing_package=(r"cannot load such file -- (\w+)", r"Could not find (?:gem ')?([a-z_-]*[a-z])"),
    ),
    packages=Packages(
        installs=(r"\bgem\s+(install|update)\b", r"\bbundle\s+(install|add|update)\b", r"\bbundle\s*($|[;&])"),
        managers=(Manager(programs=r"\b(gem|bundle)\b", question="gem sources"),),
        manifests={"bundle": "Gemfile", "rake": "Rakefile"},
        caches={"BUNDLE_USER_CACHE": "bundler", "GEM_SPEC_CACHE": "gem-specs"},
        stores={"GEM_HOME": "gems"},
        in_home=(
            "~/.rbenv",
            "$RBENV_ROOT",
            "~/.rvm",
            "~/.rubies",
            "~/.gem",
            "~/.local/share/gem",
            "$GEM_HOME",
            "$GEM_PATH",
            "~/.bundle",
            "~/.bundle/config",
            "~/.gemrc",
        ),
        from_above=(".ruby-version",),
        credentials=(".gem/credentials", ".local/share/gem/credentials"),
    ),
    generated=Generated(caches=(r"vendor/bundle", r"\.rspec_status")),
)
