"""How a project is run: the way to start it, all the commands for its owner, and the pages that it shows."""

from urllib.parse import urlsplit

from pydantic import ConfigDict, Field, field_validator

from cli_engineer.core.records.base import Record

PORT = "$PORT"
"""Stands for a free port. The command gets it as a variable."""
THIS_MACHINE = ("127.0.0.1", "localhost", "0.0.0.0", "::1")
ROOT_URL = f"http://127.0.0.1:{PORT}/"

_PORT_FOR_PEOPLE = "8000"


class Start(Record):
    """The command that starts a project."""

    model_config = ConfigDict(str_strip_whitespace=True, extra="forbid")

    command: str = Field(min_length=1)
    url: str | None = None
    """Where a service answers. Without one, the command has to exit with 0."""

    @field_validator("url")
    @classmethod
    def _is_on_this_machine(cls, url: str | None) -> str | None:
        if not url:
            return None
        url = url.replace("${PORT}", PORT)
        if url.startswith("/"):
            return ROOT_URL + url[1:]
        parts = urlsplit(url.replace(PORT, _PORT_FOR_PEOPLE))
        if parts.scheme != "http" or parts.hostname not in THIS_MACHINE or parts.port is None:
            raise ValueError(f"must be on this machine, as {ROOT_URL} is")
        return url


class Recipe(Record):
    """What a new project's owner types in its folder."""

    setup: tuple[str, ...] = ()
    tests: tuple[str, ...] = ()
    start: Start | None = None

    @property
    def commands(self) -> list[str]:
        """A service does not return, so it comes last."""
        if self.start is None:
            return [*self.setup, *self.tests]
        needs_a_port = "PORT" in f"{self.start.command} {self.start.url}"
        port = [f"export PORT={_PORT_FOR_PEOPLE}"] if needs_a_port else []
        return [*self.setup, *self.tests, *port, self.start.command]

    @property
    def address(self) -> str | None:
        """Where the service answers after those commands."""
        if self.start is None or self.start.url is None:
            return None
        return self.start.url.replace(PORT, _PORT_FOR_PEOPLE)


class Page(Record):
    """A page that was loaded in a browser."""

    path: str
    """As in its address, such as `/about.html`."""
    picture: str
    """A PNG of it, relative to the run's folder."""
