"""Masks keep secrets from models, and get in the way of nothing else."""

import re

import pytest
from support.replies import ONE, WHOLE, block, command, edit, writing

SECRET_FILES = {
    ".env.local": "DB_PASSWORD=Canary-local-1\nDEBUG=true\nREGION=north-by-northwest\n",
    "backend/.env": "STRIPE_SECRET='Canary-nested-2'\n",
    "deploy.pem": "-----BEGIN PRIVATE KEY-----\nCanary-pem-3\n",
    "secrets.json": '{\n  "token": "Canary-json-4"\n}\n',
}


def heard(user, line):
    model = user.script(planner=ONE, executor=[command(line), WHOLE])
    out = user.asks("fix a.py")
    assert "Canary-" not in (out.run_dir / "events.jsonl").read_text()
    return model.asked("executor")[1].last


@pytest.mark.parametrize(
    "line", ["grep -rn Canar[y] . --exclude-dir=artifacts", "find . -maxdepth 1 -type f | xargs cat -n"]
)
def test_secret_files_do_not_reach_a_model_through_a_command(user, line):
    user.has(SECRET_FILES)
    output = heard(user, line)
    assert "[a line of .env.local, which may hold secrets]" in output and "northwest" not in output


def test_a_secret_file_that_a_command_names_looks_empty(user):
    user.has(SECRET_FILES)
    output = heard(user, "base64 backend/.env deploy.pem; base64 < backend/.env")
    assert "U1RSSVBF" not in output and "looked empty" in output


def test_the_projects_tests_still_read_its_secrets_and_their_values_are_masked(user):
    user.has(SECRET_FILES | {"show.sh": '. backend/.env; echo "it is $STRIPE_SECRET, of ${#STRIPE_SECRET}"\n'})
    assert re.search(r"it is \[secret:\w+\], of 15", heard(user, "bash show.sh"))


def test_a_certificate_is_public_but_the_key_beside_it_is_not(user, monkeypatch, tmp_path):
    public, private = "Pub1ic" * 10, "Pr1vate" * 9
    bundle = tmp_path / "bundle.crt"
    bundle.write_text(
        f"-----BEGIN CERTIFICATE-----\n{public}\n-----END CERTIFICATE-----\n"
        f"-----BEGIN PRIVATE KEY-----\n{private}\n-----END PRIVATE KEY-----\n"
    )
    monkeypatch.setenv("CURL_CA_BUNDLE", str(bundle))
    user.has({"seen.txt": f"{public}\n{private}\n"})
    assert re.search(rf"{public}\n\[secret:\w+\]", heard(user, "cat seen.txt"))


def test_lines_that_are_no_secret_are_shown(user):
    user.has(SECRET_FILES | {".env.example": "REGION=north-by-northwest\nDEBUG=true\n"})
    assert "REGION=north-by-northwest\nDEBUG=true" in heard(user, "cat .env.example")


@pytest.mark.parametrize("setting", ["SONAR_PROJECT_KEY=shop-api", "DATABASE_URL=postgres://u:shop-api@db/shop"])
def test_a_secret_that_is_also_a_folders_name_harms_neither_paths_nor_undo(user, setting):
    user.has({"shop-api/a.py": "x = 0\n", ".env": f"{setting}\n"})
    user.script(planner=writing("shop-api/a.py"), executor=edit("shop-api/a.py", ("x = 0", "x = 1")))
    assert user.asks("fix it").json["files"] == ["shop-api/a.py"]
    assert user.types("undo").code == 0 and user.reads("shop-api/a.py") == "x = 0\n"


def test_a_guessable_password_that_the_model_says_by_itself_is_written(user):
    user.has({".env": "DB_PASSWORD=book-shop\n"})
    user.script(planner=writing("NOTES.md"), executor=block("NOTES.md", "# book-shop\n"))
    assert user.asks("write notes").code == 0 and user.reads("NOTES.md") == "# book-shop\n"


@pytest.mark.parametrize(
    ("setting", "is_written"),
    [
        ("NEXT_AUTH_URL=http://localhost:3000/api/auth", True),
        ("DB_DSN=postgres://shop:dev-password@db:5432/shop_dev?sslmode=disable", True),
        ("TOKEN_URL=https://login.example.test/oauth2/v2/token", True),
        ("DB_DSN=postgres://shop:Zx81Qw77k@db/shop", False),
        ("SECRET_HOOK=https://chat.example.test/hooks/T0A1/Zx81Qw77k", False),
        ("SENTRY_DSN=https://0a1b2c3d4e5f@errors.example.test/7", False),
    ],
)
def test_an_address_is_a_secret_only_if_it_may_hold_a_token(user, setting, is_written):
    user.has({".env": f"{setting}\n"})
    user.script(planner=writing("NOTES.md"), executor=block("NOTES.md", f"Set {setting}\n"))
    user.asks("write notes", "--max-iterations", "1")
    assert (user.cwd / "NOTES.md").exists() == is_written


def test_a_mask_cannot_become_a_path(user):
    model = user.script(planner=ONE, executor=[block("[secret:0123abcd]/a.py", "x = 1\n"), WHOLE])
    assert user.asks("fix a.py").json["files"] == ["a.py"]
    assert "cannot be part of a path" in model.asked("executor")[1].last
