"""For `doctor`: has a page loaded just as a run would, in the sandbox."""

from cli_engineer.config.settings import Settings
from cli_engineer.core.bus import EventBus
from cli_engineer.core.extras import is_installed
from cli_engineer.errors import Refusal
from cli_engineer.proof.runner import CheckRunner
from cli_engineer.proof.running.starting import find_chromium, observe, opening_of
from cli_engineer.proof.running.verdicts import HOW_TO_GET_A_BROWSER
from cli_engineer.workspace.environment import Place
from cli_engineer.workspace.files import Workspace
from cli_engineer.workspace.shell import Shell
from cli_engineer.workspace.temporary import temporary_folder


def try_the_browser(settings: Settings) -> str:
    chromium = find_chromium()
    if not chromium or not is_installed("playwright"):
        return f"none, so a project with pages cannot be verified. {HOW_TO_GET_A_BROWSER}"
    with temporary_folder() as temp:
        site = Workspace(temp / "site")
        site.root.mkdir()
        (site.root / "index.html").write_text("<p>Hello</p>")
        opening = opening_of(site, planned=None)
        assert opening
        shell = Shell(site, settings, temp, approver=lambda question: True)  # the one command is our own
        try:
            seen = observe(EventBus().span(), CheckRunner(shell, settings.check_timeout), opening, Place(site.root))
        except Refusal as refusal:
            return f"{chromium} does not work here. {refusal}"
    faults = [seen.browser_fault, *(error for visit in seen.visits for error in visit.errors)]
    if not seen.visits or any(faults):
        return f"{chromium} does not work here: {next(filter(None, faults), seen.output)}"
    return f"{chromium} shows a page"
