"""What the starter in the sandbox is asked to do, and what it reports."""

from enum import StrEnum

from cli_engineer.core.records.base import Record


class Job(Record):
    """One start of a project."""

    command: str
    url: str | None
    may_serve: bool
    """Whether a command that has no `url` may turn out to be a service."""
    paths: tuple[str, ...]
    """Further pages to load, if the service has them."""
    seconds: float
    """How long it may take to answer or to exit."""
    chromium: str | None
    """None if there is no browser."""


class Course(StrEnum):
    """How a start went."""

    EXITED = "exited"
    ANSWERED = "answered"
    SILENT = "silent"
    """It neither answered nor exited in time."""
    ADDRESS_TAKEN = "address_taken"
    """Something else was answering there already."""


class Visit(Record):
    """What a browser saw of one page."""

    path: str
    png: str = ""
    """In base64."""
    errors: tuple[str, ...] = ()
    """Those that no script caught."""
    missing: tuple[str, ...] = ()
    """What the page needs or links to, and the project does not serve."""
    unreachable: tuple[str, ...] = ()
    """The other hosts from which it could not load a script."""
    console: tuple[str, ...] = ()
    is_blank: bool = False


class Observation(Record):
    """All that was seen of one start. The free port is written as `$PORT`, so that two of them can be compared."""

    course: Course
    code: int | None = None
    """The exit code, or the HTTP status."""
    url: str | None = None
    output: str = ""
    visits: tuple[Visit, ...] = ()
    browser_fault: str = ""
    """Why its pages were not loaded, if it has any."""
