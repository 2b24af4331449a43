"""Finds the package indexes that an install may reach, by asking the user's own package managers.

They are asked in an empty folder that no command can write, so that a project's files have no say in the answer.
"""

import netrc
import os
import re
import shlex
import threading
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from cli_engineer.core.bus import Span
from cli_engineer.core.text import listed
from cli_engineer.sandbox.proxy import Address, Proxy, Reach, serving
from cli_engineer.toolchains.preparing import Manager
from cli_engineer.toolchains.registry import gather

Ask = Callable[[Span, str, Sequence[Path], Proxy | None], str]
"""Runs a question with these folders of tools, and returns what it prints."""

_MANAGERS = gather(lambda t: t.packages.managers)
_PROXY_VARIABLES = (
    *(spelled for name in ("http_proxy", "https_proxy", "all_proxy") for spelled in (name, name.upper())),
    *gather(lambda t: t.packages.proxy_variables),
)
_THE_LOOPBACK = "localhost,127.0.0.1,::1"
_URL = re.compile(r"""(proxy )?((?:https?|socks5h?)://[^\s"',]+)""")


class Indexes:
    """Asks each manager once."""

    def __init__(self, allowed_hosts: Iterable[str], ask: Ask) -> None:
        self._allowed = tuple(map(Address.of, allowed_hosts))
        self._ask = ask
        self._answers: dict[tuple[object, ...], Reach] = {}
        self._one_at_a_time = threading.Lock()

    def reach_of(self, span: Span, command: str, tools: Sequence[Path]) -> Reach:
        """That of the managers which the command uses. One that uses none may be a script that starts any."""
        managers = [manager for manager in _MANAGERS if re.search(manager.programs, command)]
        managers = managers or [manager for manager in _MANAGERS if not manager.is_watched]
        answers = [self._answer_of(span, manager, tools) for manager in managers]
        addresses = [*self._allowed, *(address for answer in answers for address in answer.addresses)]
        return Reach(tuple(dict.fromkeys(addresses)), next(filter(None, (answer.through for answer in answers)), None))

    def _answer_of(self, span: Span, manager: Manager, tools: Sequence[Path]) -> Reach:
        with self._one_at_a_time:
            if (manager, *tools) not in self._answers:
                self._answers[manager, *tools] = self._put_the_question(span, manager, tools)
            return self._answers[manager, *tools]

    def _put_the_question(self, span: Span, manager: Manager, tools: Sequence[Path]) -> Reach:
        if not manager.is_watched:
            return _reach_in(self._ask(span, manager.question, tools, None))
        with serving(None) as proxy:
            self._ask(span, manager.question, tools, proxy)
        return Reach(tuple(sorted(proxy.admitted, key=str)))


def _reach_in(answer: str) -> Reach:
    addresses = []
    through = None
    for is_a_proxy, url in _URL.findall(answer):
        if is_a_proxy:
            through = url
        elif "*" not in url:  # what a manager prints in place of a secret is no pattern
            with suppress(ValueError):
                addresses.append(Address.of(url))
    return Reach(tuple(addresses), through)


def variables_for(proxy: Proxy, spares_the_loopback: bool) -> dict[str, str]:
    """A command that also runs tests has to find its own servers."""
    direct = dict.fromkeys(("no_proxy", "NO_PROXY"), _THE_LOOPBACK if spares_the_loopback else "")
    return dict.fromkeys(_PROXY_VARIABLES, f"http://127.0.0.1:{proxy.server_port}") | direct


def netrc_for(reach: Reach) -> str:
    """The entries of the user's `.netrc` for these hosts, and for no other."""
    try:
        entries = netrc.netrc(os.environ.get("NETRC")).hosts
    except (OSError, netrc.NetrcParseError):
        return ""
    hosts = {address.host for address in reach.addresses}.intersection(entries)
    return "".join(f"machine {host} login {entries[host][0]} password {entries[host][2]}\n" for host in sorted(hosts))


def notes_on(refused: Sequence[str], faults: Mapping[Address, str]) -> Iterator[str]:
    if refused:
        yield how_to_allow(refused)
    for address, fault in faults.items():
        yield f"{address} could not be reached: {fault}"


def how_to_allow(hosts: Sequence[str]) -> str:
    options = shlex.join(word for host in hosts[:2] for word in ("--allow-host", host))
    return (
        f"An install reaches only your package indexes, so it was refused {listed(hosts, 3)}. `{options}` allows that"
    )
