"""Ruby, with its real test runners in the sandbox."""

import shutil
import subprocess

import pytest
from support.replies import ONE, WHOLE, block, command, edit, writing

from cli_engineer.workspace.syntax import definitions, syntax_error

pytestmark = [pytest.mark.end_to_end, pytest.mark.slow]

needs_ruby = pytest.mark.skipif(
    not all(map(shutil.which, ("ruby", "rake", "rspec", "bundle"))), reason="Ruby, rake, RSpec or Bundler is missing"
)

CALC = "def add(a, b)\n  a - b\nend\n"
FIX = edit("lib/calc.rb", ("  a - b", "  a + b"))
MINITEST = """require "minitest/autorun"
require "calc"
class CalcTest < Minitest::Test
  def test_add
    assert_equal 5, add(2, 3)
  end
end
"""
TEST_UNIT = MINITEST.replace("minitest/autorun", "test/unit").replace("Minitest::Test", "Test::Unit::TestCase")
SPEC = 'require "calc"\nRSpec.describe "add" do\n  it "sums" do\n    expect(add(2, 3)).to eq 5\n  end\nend\n'
RAKEFILE = 'require "rake/testtask"\nRake::TestTask.new { |t| t.pattern = "test/**/*_test.rb" }\n'
MINITEST_NAME = "test/calc_test.rb::CalcTest::test_add"


@needs_ruby
@pytest.mark.parametrize(
    ("files", "program", "test"),
    [
        ({"test/calc_test.rb": MINITEST}, "ruby -Ilib", MINITEST_NAME),
        ({"test/calc_test.rb": MINITEST, "Rakefile": RAKEFILE}, "rake test", MINITEST_NAME),
        ({"test/calc_test.rb": MINITEST, "Gemfile": 'gem "minitest"\n'}, "bundle exec ruby", MINITEST_NAME),
        ({"test/test_calc.rb": TEST_UNIT}, "ruby -Ilib", "test/test_calc.rb::CalcTest::test_add"),
        ({"spec/calc_spec.rb": SPEC}, "rspec", "spec/calc_spec.rb::add sums"),
    ],
)
def test_the_suite_is_found_and_verifies_a_fix(user, files, program, test):
    user.has({"lib/calc.rb": CALC, **files})
    user.script(planner=writing("lib/calc.rb"), executor=FIX)
    out = user.asks("fix add", "--max-iterations", "1")
    assert out.verdict == (0, True) and out.json["checks"][0]["check"]["command"].startswith(program)
    assert [event["result"]["tests"] for event in out.events("check_completed")[:2]] == [{test: False}, {test: True}]


@needs_ruby
@pytest.mark.parametrize(
    ("name", "test", "skipped"),
    [
        ("test/calc_test.rb", MINITEST, ("    assert_equal 5, add(2, 3)", "    skip")),
        ("spec/calc_spec.rb", SPEC, ('  it "sums" do', '  xit "sums" do')),
    ],
)
def test_skipping_the_red_test_does_not_make_it_ready(user, name, test, skipped):
    user.has({"lib/calc.rb": CALC, name: test})
    user.script(
        planner=writing("lib/calc.rb", name), executor=block("lib/calc.rb", f"{CALC}# seen\n") + edit(name, skipped)
    )
    out = user.asks("fix add", "--max-iterations", "1")
    assert out.code == 1 and "no longer run" in out.json["summary"]


@needs_ruby
def test_a_gem_that_is_not_installed_is_named_and_costs_no_repair(user):
    user.has({"lib/calc.rb": CALC, "spec/calc_spec.rb": SPEC, "Gemfile": 'gem "rspec"\ngem "absent_gem"\n'})
    user.script(planner=writing("lib/calc.rb"), executor=FIX)
    out = user.asks("fix add", "--max-iterations", "1")
    assert (out.verdict, out.json["checks"][0]["outcome"]) == ((4, False), "cannot_start")
    assert "absent_gem is not installed" in out.json["summary"]


@needs_ruby
def test_an_install_needs_approval_and_goes_into_the_projects_own_store(user):
    spec = 'Gem::Specification.new("tiny", "1") { |s| s.summary = "x"; s.authors = ["x"]; s.files = ["lib/tiny.rb"] }'
    user.has({"tiny.gemspec": spec, "lib/tiny.rb": "puts 'from the gem'\n"})
    subprocess.run(["gem", "build", "tiny.gemspec"], check=True, capture_output=True)
    calls = [command("gem install --local --no-document tiny-1.gem"), command("ruby -e 'require \"tiny\"'"), WHOLE]
    model = user.script(planner=ONE, executor=calls)
    user.asks("add a.py")
    assert "--install" in model.asked("executor")[1].last
    model = user.script(planner=ONE, executor=calls)
    user.asks("add a.py", "--allow-network")
    assert "from the gem" in model.asked("executor")[2].last


def test_its_credentials_are_hidden_from_commands(user):
    user.has({"../home/.gem/credentials": "PRIVATE-PART", "../home/.gem/notes": "readable"})
    model = user.script(planner=ONE, executor=[command("cat ~/.gem/notes ~/.gem/credentials"), WHOLE])
    user.asks("add a.py")
    assert "readable" in model.asked("executor")[1].last and "PRIVATE-PART" not in model.asked("executor")[1].last


def test_its_grammar_finds_definitions_and_errors():
    source = "module Shop\n  class Box\n    def self.make; end\n\n    def open?\n      true\n    end\n  end\nend\n"
    assert [found.name for found in definitions("box.rb", source)] == ["Shop", "Box", "make", "open?"]
    assert syntax_error("box.rb", source) is None
    assert "does not parse" in syntax_error("box.rb", "def open(\n")


@needs_ruby
def test_an_example_that_a_focus_hides_has_not_run(user):
    spec = (
        'require "calc"\nRSpec.configure { |config| config.filter_run_when_matching :focus }\n'
        'RSpec.describe "sums" do\n  fit("one") { }\n  it { expect(add(2, 2)).to eq 4 }\nend\n'
    )
    user.has({"lib/calc.rb": "def add(a, b)\n  a + b\nend\n", "spec/sums_spec.rb": spec}, git=True)
    user.has({"lib/calc.rb": "def add(a, b)\n  a - b\nend\n"})
    out = user.verifies()
    assert out.code == 4 and "eq 4 } did not test the change: skipped: filtered out" in out.out
