"""`login` and `logout`, and the offer to sign in before a model is downloaded."""

import os
import sys
import threading
from typing import TYPE_CHECKING

from cli_engineer.config.account import Account
from cli_engineer.config.sources import Configuration
from cli_engineer.frontends.cli import terminal
from cli_engineer.frontends.cli.options import CommonOptions
from cli_engineer.models.chatgpt.tokens import revoke
from cli_engineer.models.endpoints import download_by_default
from cli_engineer.models.providers import PLAN_USAGE_PAGE

if TYPE_CHECKING:
    from cli_engineer.models.chatgpt.sign_in import SignIn

_SECONDS_TO_CHOOSE = 30
_POLL_SECONDS = 0.1
_ON_ANOTHER_MACHINE = (
    "If this machine has no browser, open it on another. You will end at a page of 127.0.0.1 that does not load: "
    "paste that page's address here."
)


def log_in(another_account: bool = False) -> None:
    from cli_engineer.models.chatgpt.sign_in import SignIn

    with SignIn(another_account) as sign_in:
        terminal.tell(f"Continue with ChatGPT at this address:\n\n{sign_in.address}\n\n{_ON_ANOTHER_MACHINE}")
        if _has_a_desktop():
            sign_in.open_a_browser()
        is_over = threading.Event()
        reader = threading.Thread(target=_take_what_is_pasted, args=(sign_in, is_over), daemon=True)
        reader.start()
        try:
            account = sign_in.finish()
        finally:
            is_over.set()
            reader.join(2 * _POLL_SECONDS)
    terminal.tell(
        f"Signed in as {account.owner}. Runs spend this plan when no key is set, or with --model chatgpt. "
        f"You can see and limit that at {PLAN_USAGE_PAGE}."
    )


def log_out() -> None:
    with Account.locked() as account:
        if account.tokens is None:
            terminal.tell("Nobody is signed in.")
            return
        account.but(tokens=None).save()
    advice = " OpenAI did not confirm it, so disconnect CLI Engineer in ChatGPT's settings too."
    terminal.tell(f"Signed out of {account.owner}.{'' if revoke(account.client_id, account.tokens) else advice}")


def configuration_with_a_model(options: CommonOptions) -> Configuration:
    """A person at a terminal may sign in rather than wait for a download. With no answer, the download goes ahead."""
    configuration = options.configuration()
    download = terminal.is_interactive() and download_by_default(configuration.settings, configuration.credentials)
    if not download:
        return configuration
    choices = [
        "No model is set up. You can stop and set a key such as OPENAI_API_KEY, or:",
        f"  1  Download {download}, which runs on this machine and is much weaker",
        "  2  Continue with ChatGPT, on your Plus or Pro plan",
        f"Which? [1, which starts by itself in {_SECONDS_TO_CHOOSE} s]",
    ]
    while (choice := terminal.ask("\n".join(choices), _SECONDS_TO_CHOOSE)) not in ("", "1", "2"):
        choices = ["Type 1 or 2."]
    if choice != "2":
        return configuration
    log_in()
    return options.configuration()


def _has_a_desktop() -> bool:
    """Without one, a text browser would take over the terminal."""
    return sys.platform == "darwin" or any(map(os.environ.get, ("BROWSER", "DISPLAY", "WAYLAND_DISPLAY")))


def _take_what_is_pasted(sign_in: "SignIn", is_over: threading.Event) -> None:
    while not is_over.is_set():
        line = terminal.line_within(_POLL_SECONDS)
        if line == "":
            return
        if line and line.strip() and not sign_in.take(line):
            terminal.tell("That is not this sign-in's address. Paste all of it, from http://127.0.0.1 on.")
