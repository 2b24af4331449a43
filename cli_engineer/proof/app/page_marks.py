"""Runs in the sandbox: records the marks that a page's instrumented scripts come to, as a runner's are recorded."""

import os
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from playwright.sync_api import ConsoleMessage, Page

_PREFIX = "cli-engineer-mark-"
_REPORT_EACH_ONCE = """{
  const say = console.debug, reached = new Set();
  globalThis.cliEngineerMark = (number) => reached.has(number) || (reached.add(number), say("PREFIX" + number));
}""".replace("PREFIX", _PREFIX)


def record_marks(page: "Page") -> None:
    """Call it before anything is loaded. A mark uses `eval`, so the page's security policy is set aside."""

    def record(message: "ConsoleMessage") -> None:
        number = message.text.removeprefix(_PREFIX)
        if message.text.startswith(_PREFIX) and number.isdecimal():
            with open(f"{os.environ['CLI_ENGINEER_REPORTS']}/mark-{number}", "a") as file:
                file.write(f"+{os.environ.get('CLI_ENGINEER_TEST', '')}\n")

    page.context.add_init_script(_REPORT_EACH_ONCE)
    page.context.on("console", record)
    page.context.new_cdp_session(page).send("Page.setBypassCSP", {"enabled": True})
