"""Java: Maven and Gradle. Their test commands are not found yet, so a project needs `--check`."""

from cli_engineer.toolchains.toolchain import Generated, Language, Packages, Tests, Toolchain

TOOLCHAIN = Toolchain(
    marks=("pom.xml", "build.gradle"),
    languages=(Language(name="java", suffixes=(".java",), grammar="tree_sitter_java:language"),),
    tests=Tests(
        files=(r"Tests?\.(java|kt)$",),
        skips=(r"@Disabled", r"@Ignore"),
        declarations=(r"@Test\b",),
        frameworks={"JUnit": r"org\.junit"},
    ),
    packages=Packages(caches={"GRADLE_USER_HOME": "gradle"}),
    generated=Generated(caches=(r"\.gradle",)),
)
