"""HTML in which text is escaped unless it was built here."""

from collections.abc import Iterable
from html import escape

from cli_engineer.core.text import printable


class Html(str):
    __slots__ = ()


Content = str | None | Iterable["Content"]


def render(content: Content) -> str:
    if isinstance(content, str):
        return content if isinstance(content, Html) else escape(printable(content))
    return "".join(map(render, content or ()))


def tag(selector: str, /, *content: Content, **attributes: object) -> Html:
    """`tag("p.note", text)` is `<p class="note">text</p>`."""
    name, *classes = selector.split(".")
    named = {"class": " ".join(classes), **attributes}
    written = "".join(f' {key.replace("_", "-")}="{escape(str(value))}"' for key, value in named.items() if value != "")
    return Html(f"<{name}{written}>{render(content)}</{name}>")
