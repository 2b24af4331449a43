"""The profile for macOS, which can only be read here."""

from pathlib import Path

from cli_engineer.sandbox.backends import Seatbelt
from cli_engineer.sandbox.policy import Access, Policy, Rule

PROJECT, TEMP = Path("/home/code/project"), Path("/temp")
WRITABLE = (Rule(Access.HIDDEN, Path("/home")), Rule(Access.WRITE, TEMP), Rule(Access.WRITE, PROJECT))


def profile(*rules, network=False):
    return Seatbelt().wrap(["true"], Policy(PROJECT, TEMP, (*WRITABLE, *rules), network))[2].split("\n")


def test_it_starts_from_deny_and_has_the_rules_in_their_order():
    found = profile(Rule(Access.READ, PROJECT / 'a "b"'), Rule(Access.HIDDEN, PROJECT / "keys"))
    assert found[1] == "(deny default)" and all(rule.count("(") == rule.count(")") for rule in found)
    in_order = [
        '(deny file-read-data file-write* (subpath "/home"))',
        '(allow file-read-data (subpath "/home/code/project"))',
        '(allow file-write* (subpath "/home/code/project"))',
        '(deny file-write* (subpath "/home/code/project/a \\"b\\""))',
        '(deny file-read-data file-write* (subpath "/home/code/project/keys"))',
    ]
    assert [rule for rule in found if rule in in_order] == in_order


def test_only_loopback_and_its_own_sockets_are_reached_without_the_network():
    assert [rule for rule in profile() if "network-outbound" in rule] == [
        '(allow network-outbound (remote ip "localhost:*"))',
        '(allow network-outbound (remote unix-socket (subpath "/temp")))',
        '(allow network-outbound (remote unix-socket (subpath "/home/code/project")))',
    ]
    assert '(allow network-outbound (remote ip "*:*"))' in profile(network=True)
