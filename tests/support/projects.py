"""One small project for each test runner. Its `add` subtracts, its test `adds` is red, and its test `zero` is green."""

import json
import shutil
import sys
from dataclasses import dataclass, field
from pathlib import Path

import pytest

NODE_MODULES = Path(__file__).parents[2] / ".venv/runners/node_modules"
"""Where `.ci/run` installs the JavaScript runners."""
MAVEN_REPOSITORY = Path("/usr/share/maven-repo")
"""Where Debian keeps JUnit and Maven's plugins."""


@dataclass(frozen=True)
class Project:
    files: dict
    """The first is the source file."""
    red_test: str
    skip: tuple
    """The file, the old text and the new text that make `zero` be skipped."""
    needs: tuple = ()
    """Programs, or paths."""
    variables: dict = field(default_factory=dict)

    @property
    def source(self):
        return next(iter(self.files))

    @property
    def fixed(self):
        return {self.source: self.files[self.source].replace("a - b", "a + b")}

    def lay(self, user, monkeypatch):
        for need in self.needs:
            if not (Path(need).exists() if isinstance(need, Path) else shutil.which(need)):
                pytest.skip(f"{need} is not installed")
        user.has({".gitignore": "node_modules\ntarget\nbuild\nCargo.lock\n.gradle\n", **self.files}, git=True)
        user.sets(**self.variables)
        if NODE_MODULES in self.needs:
            (user.cwd / "node_modules").mkdir()
            for package in NODE_MODULES.iterdir():
                (user.cwd / "node_modules" / package.name).symlink_to(package)
            monkeypatch.setenv("PATH", str(NODE_MODULES / ".bin"), prepend=":")


def _javascript(script, head, red_test="test/calc.test.mjs::adds", lock_file="package-lock.json", name="test"):
    tests = (
        (
            f"{head}\nimport assert from 'node:assert';\nimport calc from '../calc.js';\n"
            f"{name}('adds', (t) => {{ assert.equal(calc.add(2, 3), 5); DONE }});\n"
            f"{name}('zero', (t) => {{ assert.equal(calc.add(2, 0), 2); DONE }});\n"
        )
        .replace("DONE", "t.pass();" if "'ava'" in head else "")
        .replace("(t)", "(t)" if "'ava'" in head else "()")
    )
    test_file = "test/calc.test.mjs"
    if script.startswith("jest"):
        test_file = "test/calc.test.js"
        tests = tests.replace("import assert from 'node:assert'", "const assert = require('node:assert')")
        tests = tests.replace("import calc from '../calc.js'", "const calc = require('../calc.js')")
    files = {
        "calc.js": "exports.add = function (a, b) {\n  return a - b;\n};\n",
        "package.json": json.dumps({"name": "calc", "scripts": {"test": script}}),
        lock_file: "",
        test_file: tests,
    }
    return Project(files, red_test, (test_file, f"{name}('zero'", f"{name}.skip('zero'"), ("node", NODE_MODULES))


_PYTHON = "def add(a, b):\n    return a - b\n"
_UNITTEST = """import unittest
from calc import add


class CalcTest(unittest.TestCase):
    def test_adds(self):
        for b in (3, 4):
            with self.subTest(b):
                self.assertEqual(add(2, b), 2 + b)

    def test_zero(self):
        self.assertEqual(add(2, 0), 2)
"""
_SKIP_IN_PYTHON = ("test_calc.py", "    def test_zero", "    @unittest.skip('later')\n    def test_zero")
_DJANGO = {
    "manage.py": (
        "import os, sys\nfrom django.core.management import execute_from_command_line\n"
        "os.environ['DJANGO_SETTINGS_MODULE'] = 'settings'\nexecute_from_command_line(sys.argv)\n"
    ),
    "settings.py": "USE_TZ = True\n",
}
_GO = """package calc

import "testing"

func TestAdds(t *testing.T) {
	if Add(2, 3) != 5 {
		t.Fatal("wrong")
	}
}

func TestZero(t *testing.T) {
	if Add(2, 0) != 2 {
		t.Fatal("wrong")
	}
}
"""
_RUST = """pub fn add(a: i32, b: i32) -> i32 {
    a - b
}

#[cfg(test)]
mod tests {
    #[test]
    fn adds() {
        assert_eq!(super::add(2, 3), 5);
    }

    #[test]
    fn zero() {
        assert_eq!(super::add(2, 0), 2);
    }
}
"""
_CARGO = '[package]\nname = "{}"\nversion = "0.1.0"\nedition = "2021"\n'
_JAVA = {
    "src/main/java/shop/Calc.java": (
        "package shop;\n\nclass Calc {\n    static int add(int a, int b) {\n        return a - b;\n    }\n}\n"
    ),
    "src/test/java/shop/CalcTest.java": """package shop;

import org.junit.*;

public class CalcTest {
    @Test public void adds() { Assert.assertEquals(5, Calc.add(2, 3)); }
    @Test public void zero() { Assert.assertEquals(2, Calc.add(2, 0)); }
}
""",
}
_SKIP_IN_JAVA = ("src/test/java/shop/CalcTest.java", "@Test public void zero", "@Ignore @Test public void zero")
_QUICK_TO_START = {"JAVA_TOOL_OPTIONS": "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC -XX:-UsePerfData"}
# Debian's Surefire waits ten seconds for a forked process to end.
_MAVEN_OPTIONS = f"-Dmaven.repo.local={MAVEN_REPOSITORY} -llr -DforkCount=0\n"
_C_TEST = (
    "#include <stdlib.h>\nint add(int, int);\nint main(int n, char **v) { return add(2, atoi(v[1])) != atoi(v[2]); }\n"
)
_CMAKE = """cmake_minimum_required(VERSION 3.21)
project(calc C)
enable_testing()
add_executable(check calc.c tests/check.c)
add_test(adds check 3 5)
add_test(zero check 0 2)
"""


def _pom():
    def installed(plugin):
        versions = sorted((MAVEN_REPOSITORY / "org/apache/maven/plugins" / plugin).glob("[0-9]*"))
        version = versions[0].name if versions else 0
        return f"<plugin><artifactId>{plugin}</artifactId><version>{version}</version></plugin>"

    plugins = "".join(installed(f"maven-{name}-plugin") for name in ("resources", "compiler", "surefire"))
    return f"""<project><modelVersion>4.0.0</modelVersion>
<groupId>shop</groupId><artifactId>calc</artifactId><version>1</version>
<properties><maven.compiler.source>11</maven.compiler.source><maven.compiler.target>11</maven.compiler.target></properties>
<dependencies><dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.x</version></dependency></dependencies>
<build><plugins>{plugins}</plugins></build></project>
"""


PROJECTS = {
    "pytest": Project(
        {"calc.py": _PYTHON, "test_calc.py": _UNITTEST}, "test_calc.py::CalcTest::test_adds", _SKIP_IN_PYTHON
    ),
    "unittest": Project(
        {"calc.py": _PYTHON, "test_calc.py": _UNITTEST, "runtests.py": "import unittest\nunittest.main('test_calc')\n"},
        "test_calc.py::CalcTest::test_adds",
        _SKIP_IN_PYTHON,
    ),
    "django": Project(
        {"calc.py": _PYTHON, "test_calc.py": _UNITTEST, **_DJANGO},
        "test_calc.py::CalcTest::test_adds",
        _SKIP_IN_PYTHON,
        variables={"VIRTUAL_ENV": sys.prefix},  # the environment that has Django
    ),
    "node:test": _javascript("node --test --watch", "import test from 'node:test';"),
    "jest, yarn": _javascript("jest --watchAll", "", "test/calc.test.js::adds", "yarn.lock"),
    "vitest, pnpm": _javascript("vitest --watch", "import { test } from 'vitest';", lock_file="pnpm-lock.yaml"),
    "mocha, bun": _javascript("mocha --reporter dot", "", lock_file="bun.lock", name="it"),
    "ava": _javascript("ava", "import test from 'ava';", "adds"),
    "bun:test": _javascript("bun test", "import { test } from 'bun:test';", lock_file="bun.lock"),
    "go": Project(
        {
            "calc/calc.go": "package calc\n\nfunc Add(a, b int) int {\n\treturn a - b\n}\n",
            "go.mod": "module example.test/shop\n\ngo 1.19\n",
            "calc/calc_test.go": _GO,
        },
        "calc/calc_test.go::TestAdds",
        ("calc/calc_test.go", "\tif Add(2, 0)", "\tt.Skip()\n\tif Add(2, 0)"),
        ("go",),
    ),
    "cargo workspace": Project(
        {
            "calc/src/lib.rs": _RUST,
            "calc/Cargo.toml": _CARGO.format("calc"),
            "Cargo.toml": _CARGO.format("shop") + '[workspace]\nmembers = ["calc"]\n',
            "src/lib.rs": "",
        },
        "calc/src/lib.rs::tests::adds",
        ("calc/src/lib.rs", "    fn zero", "    #[ignore]\n    fn zero"),
        ("cargo",),
    ),
    "cmake": Project(
        {"calc.c": "int add(int a, int b) { return a - b; }\n", "tests/check.c": _C_TEST, "CMakeLists.txt": _CMAKE},
        "adds",
        ("CMakeLists.txt", "add_test(zero check 0 2)", ""),
        ("cmake", "cc"),
    ),
    "make, TAP": Project(
        {
            "calc.sh": "a=$1 b=$2\necho $((a - b))\n",
            "tests/run.sh": (
                'is() { [ "$(sh calc.sh 2 $3)" = $4 ] || { printf "not "; bad=1; }; echo "ok $1 - $2"; }\n'
                "is 1 adds 3 5\nis 2 zero 0 2\necho 1..2\nexit ${bad:-0}\n"
            ),
            "Makefile": "test:\n\tsh tests/run.sh\n",
        },
        "adds",
        ("tests/run.sh", "is 2 zero 0 2", "echo 'ok 2 - zero # SKIP'"),
        ("make",),
    ),
    "maven": Project(
        {**_JAVA, "pom.xml": _pom(), ".mvn/maven.config": _MAVEN_OPTIONS},
        "src/test/java/shop/CalcTest.java::adds",
        _SKIP_IN_JAVA,
        ("mvn", MAVEN_REPOSITORY / "org/apache/maven/plugins/maven-surefire-plugin"),
        _QUICK_TO_START,
    ),
    "gradle": Project(
        {
            **_JAVA,
            "build.gradle": (
                "apply plugin: 'java'\n"
                "dependencies {\n"
                "  testImplementation files('/usr/share/java/junit4.jar', '/usr/share/java/hamcrest.jar')\n"
                "}\n"
            ),
        },
        "src/test/java/shop/CalcTest.java::adds",
        _SKIP_IN_JAVA,
        ("gradle", Path("/usr/share/java/junit4.jar")),
        _QUICK_TO_START,
    ),
}
