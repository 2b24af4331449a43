"""Plain requests to a service on this machine, with no proxy and no redirection to any other."""

from http.client import HTTPConnection, HTTPException
from typing import NamedTuple
from urllib.parse import urljoin, urlsplit

_SECONDS = 10
_MOST_REDIRECTIONS = 5
_BYTES_READ = 4096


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
