"""What the tables of a settings file have in common."""

from typing import Annotated

from pydantic import AfterValidator, ConfigDict

from cli_engineer.core.records.base import Record


def _web_address(url: str) -> str:
    if not url.startswith(("http://", "https://")):
        raise ValueError("must start with http:// or https://")
    return url


Url = Annotated[str, AfterValidator(_web_address)]


class Table(Record):
    """A table of a settings file, in which an unknown name is an error."""

    model_config = ConfigDict(extra="forbid")
