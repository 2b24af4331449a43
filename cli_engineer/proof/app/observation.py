"""What the starter in the sandbox is asked to do, the plain requests that it makes, and what it reports."""

from enum import StrEnum
from http.client import HTTPConnection, HTTPException
from typing import NamedTuple
from urllib.parse import urljoin, urlsplit

from cli_engineer.core.records.base import Record

_SECONDS = 10
_MOST_REDIRECTIONS = 5
_BYTES_READ = 4096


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
    has_controls: bool = False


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


class Answer(NamedTuple):
    """What a service says to a GET request."""

    status: int
    content_type: str
    start_of_the_body: bytes

    @property
    def is_a_page(self) -> bool:
        """Some frameworks call every string HTML, so it must also have a tag."""
        may_be_html = not self.content_type or "html" in self.content_type
        return self.status == 200 and may_be_html and b"<" in self.start_of_the_body

    @property
    def is_broken(self) -> bool:
        return is_a_failure(self.status)


def is_a_failure(status: int) -> bool:
    """A refusal, as for want of a login, is a service at work."""
    return status == 404 or status >= 500


def get(url: str, redirections: int = _MOST_REDIRECTIONS) -> Answer | None:
    """None if nothing answers."""
    parts = urlsplit(url)
    try:
        connection = HTTPConnection(parts.netloc, timeout=_SECONDS)
        connection.request("GET", path_of(url), headers={"Accept": "text/html,*/*", "Connection": "close"})
        with connection.getresponse() as response:
            location = urljoin(url, response.getheader("Location", ""))
            answer = Answer(response.status, response.getheader("Content-Type", ""), response.read1(_BYTES_READ))
    except (OSError, HTTPException, ValueError):
        return None
    if answer.status // 100 == 3 and redirections and urlsplit(location).netloc == parts.netloc:
        return get(location, redirections - 1)
    return answer


def path_of(url: str) -> str:
    parts = urlsplit(url)
    return (parts.path or "/") + (f"?{parts.query}" if parts.query else "")
