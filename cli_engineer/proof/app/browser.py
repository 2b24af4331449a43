"""Runs in the sandbox: loads a service's pages in Chromium, and those that they link to."""

import os
from base64 import b64encode
from collections import deque
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from urllib.parse import urldefrag, urlsplit

from playwright.sync_api import Browser, ConsoleMessage, Request, Response, sync_playwright
from playwright.sync_api import Error as BrowserError

from cli_engineer.core.records.checks import THIS_MACHINE
from cli_engineer.proof.app.observation import Visit, get, is_a_failure, path_of
from cli_engineer.proof.app.page_marks import record_marks

__all__ = ["BrowserError", "visit_all"]

_MOST_PAGES = 8
_MOST_LINKS = 40
_LINES_OF_A_STACK = 4
_MILLISECONDS_TO_LOAD = 20_000
_MILLISECONDS_TO_SETTLE = 3000
_LOOKS_AT_A_BLANK_PAGE = 4
_MILLISECONDS_BETWEEN_LOOKS = 700
# A page's security policy can forbid a style sheet of ours, but not an animation.
_HIDE_THE_CONTENT = "document.body.animate({opacity: [0, 0]}, {duration: Infinity})"
_CONTROLS = "button:visible, input:visible, select:visible, textarea:visible"
_LINKS = "links => links.map(link => link.href).filter(href => typeof href === 'string')"


def visit_all(urls: Sequence[str], chromium: str, home: Path) -> list[Visit]:
    """Raises BrowserError if Chromium does not start."""
    variables = os.environ | dict.fromkeys(("HOME", "XDG_CONFIG_HOME", "XDG_CACHE_HOME"), str(home))
    visits: dict[str, Visit] = {}
    waiting = deque(urls)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium, env=dict(variables))
        while waiting and len(visits) < _MOST_PAGES:
            url = waiting.popleft()
            name = urlsplit(url).path.removesuffix("index.html") or "/"
            if name not in visits:
                tab = _Tab(browser, url)
                visits[name] = tab.visit()
                waiting += tab.linked_pages
    return list(visits.values())


class _Tab:
    """Loads one page, and listens for what goes wrong."""

    def __init__(self, browser: Browser, url: str) -> None:
        self._url = url
        self._origin = f"http://{urlsplit(url).netloc}/"
        self._errors: list[str] = []
        self._missing: list[str] = []
        self._unreachable: list[str] = []
        self._console: list[str] = []
        self.linked_pages: list[str] = []
        self._page = browser.new_page(viewport={"width": 1280, "height": 800})
        self._page.set_default_timeout(_MILLISECONDS_TO_LOAD)
        if "CLI_ENGINEER_REPORTS" in os.environ:
            record_marks(self._page)
        self._page.on("pageerror", self._on_error)
        self._page.on("console", self._on_message)
        self._page.on("response", self._on_response)
        self._page.on("requestfailed", self._on_failure)

    def visit(self) -> Visit:
        visit = Visit(path=path_of(self._url))
        try:
            self._page.goto(self._url)
            with suppress(BrowserError):  # a page that polls is never idle
                self._page.wait_for_load_state("networkidle", timeout=_MILLISECONDS_TO_SETTLE)
            is_blank = self._stays_blank()
            visit = visit.but(png=b64encode(self._page.screenshot()).decode(), is_blank=is_blank)
            visit = visit.but(has_controls=self._page.locator(_CONTROLS).count() > 0)
            self._follow_links()
        except BrowserError as error:
            self._errors.append(error.message.partition("\n")[0])
        visit = visit.but(
            errors=dict.fromkeys(self._errors).keys(),
            missing=dict.fromkeys(self._missing).keys(),
            unreachable=dict.fromkeys(self._unreachable).keys(),
            console=dict.fromkeys(self._console).keys(),
        )
        self._page.close()
        return visit

    def _stays_blank(self) -> bool:
        """A page is blank if it looks the same with all that is in its body hidden."""
        for _ in range(_LOOKS_AT_A_BLANK_PAGE):
            if self._page.screenshot() != self._picture_without_content():
                return False
            if self._errors:
                break
            self._page.wait_for_timeout(_MILLISECONDS_BETWEEN_LOOKS)
        return True

    def _picture_without_content(self) -> bytes:
        hiding = self._page.evaluate_handle(_HIDE_THE_CONTENT)
        picture = self._page.screenshot()
        hiding.evaluate("animation => animation.cancel()")
        return picture

    def _follow_links(self) -> None:
        """A script may handle a link by itself, so one that the service lacks counts only if it names a file."""
        links = [urldefrag(link).url for link in self._page.eval_on_selector_all("a[href]", _LINKS)]
        for link in [link for link in dict.fromkeys(links) if link.startswith(self._origin)][:_MOST_LINKS]:
            answer = get(link)
            if answer and answer.is_a_page:
                self.linked_pages.append(link)
            elif answer and answer.is_broken and (answer.status >= 500 or Path(urlsplit(link).path).suffix):
                self._missing.append(f"{path_of(link)} ({answer.status})")

    def _on_error(self, error: BrowserError) -> None:
        lines = (error.stack or error.message).split("\n")
        own_lines = [line for line in lines if not (line.startswith("    at ") and "/node_modules/" in line)]
        self._errors.append("\n".join(own_lines[:_LINES_OF_A_STACK]).replace(self._origin, "/"))

    def _on_message(self, message: ConsoleMessage) -> None:
        if message.type == "error" and not message.text.startswith("Failed to load resource"):
            self._console.append(message.text.replace(self._origin, "/"))

    def _on_response(self, response: Response) -> None:
        is_the_browsers_own_idea = path_of(response.url) == "/favicon.ico"
        if is_a_failure(response.status) and not is_the_browsers_own_idea:
            self._note_the_lack_of(response.request, str(response.status))

    def _on_failure(self, request: Request) -> None:
        if request.failure != "net::ERR_ABORTED":
            self._note_the_lack_of(request, request.failure or "failed")

    def _note_the_lack_of(self, request: Request, reason: str) -> None:
        host = urlsplit(request.url).hostname
        if host in THIS_MACHINE:
            self._missing.append(f"{request.url.replace(self._origin, '/')} ({reason})")
        elif host and request.resource_type in ("script", "fetch", "xhr", "document"):
            self._unreachable.append(host)
