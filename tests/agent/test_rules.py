"""The rules and the skills that a project and its user keep for agents."""

from pathlib import Path

from support.replies import ONE, WHOLE, block, call, writing

SKILL = "---\nname: release\ndescription: >\n  Use when: cutting\n  a release.\n---\nBump the version twice.\n"


def test_every_role_gets_the_users_rules_and_the_repositorys_from_the_top_down(user):
    (Path.home() / ".claude").mkdir()
    (Path.home() / ".claude/CLAUDE.md").write_text("Rule of the user.\n")
    user.has(
        {
            "AGENTS.md": "Rule of the top.\n",
            "CLAUDE.md": "Rule of the top.\n",
            "app/CLAUDE.md": "Rule of the app. See @docs/style.md\n",
            "app/docs/style.md": "Rule by import.\n",
            "other/AGENTS.md": "Rule of another package.\n",
        },
        git=True,
    )
    model = user.script(planner=ONE, executor=WHOLE)
    assert user.types("add a.py", "-w", "app").code == 0 and len(model.requests) == 3
    for request in model.requests:
        rules = [line.partition(".")[0] for line in request.text.splitlines() if line.startswith("Rule ")]
        assert rules == ["Rule of the user", "Rule of the top", "Rule of the app", "Rule by import"]


def test_a_folders_rules_come_with_a_step_that_is_to_write_there(user):
    user.has({"db/AGENTS.md": "Never drop a column.\n"})
    model = user.script(planner=writing("db/a.py"), executor=block("db/a.py", "x = 1\n"))
    assert user.asks("add db/a.py").code == 0
    assert ["Never drop a column." in request.text for request in model.requests] == [False, True, True]


def test_an_unplanned_write_waits_until_the_folders_rules_have_been_shown(user):
    user.has({"db/AGENTS.md": "Never drop a column.\n"})
    model = user.script(planner=ONE, executor=[WHOLE + block("db/b.py", "x = 1\n"), block("db/b.py", "x = 2\n")])
    assert user.asks("add a.py").code == 0 and user.reads("db/b.py") == "x = 2\n"
    assert "Never drop a column." in model.asked("executor")[1].last


def test_long_rules_are_given_whole_or_the_user_is_told(user):
    rules = "".join(f"Rule {number}: keep it tidy.\n" for number in range(1500))
    user.has({"AGENTS.md": rules})
    model = user.script(planner=ONE, executor=WHOLE)
    roomy = user.asks("add a.py", "--context-window", "200000")
    assert rules.strip() in model.requests[0].text and "too long" not in roomy.err

    user.script(planner=writing("b.py"), executor=block("b.py", "x = 1\n"))
    assert user.asks("add b.py", "--context-window", "8000").err.count("AGENTS.md is too long") == 1


def test_a_skills_description_is_always_given_and_its_body_on_use(user):
    user.has({".agents/skills/release/SKILL.md": SKILL})
    (own := Path.home() / ".claude/skills/mine").mkdir(parents=True)
    (own / "SKILL.md").write_text("---\ndescription: My way.\n---\nAlways whistle.\n")
    reads = [call("read_file", path="~/.claude/skills/mine/SKILL.md"), call("read_file", path="~/.gitconfig")]
    model = user.script(planner=ONE, executor=[*reads, WHOLE])
    assert user.asks("add a.py").code == 0
    first, second, third = model.asked("executor")
    assert "- .agents/skills/release/SKILL.md: Use when: cutting a release." in first.text and "My way." in first.text
    assert "Bump the version" not in first.text and "Always whistle." in second.last and "Error" in third.last
