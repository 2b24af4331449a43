"""The `--commit` option."""

from support.replies import ONE, WHOLE, block, writing


def test_commit_takes_only_the_runs_files_and_never_the_users_work(user):
    user.has({"a.py": "x = 0\n", "mine.py": "a\n"}, git=True)
    user.has({"mine.py": "b\n"})
    user.git("add", "mine.py")
    user.script(planner=ONE, executor=WHOLE + block("new.py", ""))
    assert user.asks("fix a.py", "--commit").code == 0
    assert user.git("show", "--name-only", "--format=%s") == "Fix a.py\n\na.py\nnew.py\n"
    user.script(planner=writing("mine.py"), executor=block("mine.py", "b\nc\n"))
    assert "Not committed" in user.asks("fix mine.py", "--commit").json["summary"]
    assert user.git("status", "--porcelain") == "MM mine.py\n"


def test_nothing_is_committed_in_the_middle_of_a_rebase(user):
    user.has({"a.py": "x = 0\n"}, git=True)
    user.sets(GIT_SEQUENCE_EDITOR="sed -i s/^pick/edit/")
    user.git("rebase", "-i", "--root")
    user.script(planner=ONE, executor=WHOLE)
    assert "a rebase, a merge or the like" in user.asks("fix a.py", "--commit").json["summary"]
    assert user.git("status", "--porcelain") == " M a.py\n"
