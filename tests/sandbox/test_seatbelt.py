"""The profile for macOS, which can only be read here."""

from cli_engineer.sandbox.backends import Seatbelt
from cli_engineer.sandbox.policy import Policy


def rules(tmp_path, **policy):
    return Seatbelt().wrap(["true"], Policy(tmp_path / "project", tmp_path / "temp", **policy))[2].split("\n")


def test_it_starts_from_deny_and_the_protections_come_last(tmp_path):
    found = rules(tmp_path, protected=(tmp_path / 'a "b"',), hidden=(tmp_path / "keys",))
    assert found[1] == "(deny default)" and all(rule.count("(") == rule.count(")") for rule in found)
    assert found[-2:] == [
        f'(deny file-write* (subpath "{tmp_path}/a \\"b\\""))',
        f'(deny file-read* (subpath "{tmp_path}/keys"))',
    ]


def test_only_loopback_and_its_own_sockets_are_reached_without_the_network(tmp_path):
    assert [rule for rule in rules(tmp_path) if "network-outbound" in rule] == [
        '(allow network-outbound (remote ip "localhost:*"))',
        f'(allow network-outbound (remote unix-socket (subpath "{tmp_path}/temp")))',
        f'(allow network-outbound (remote unix-socket (subpath "{tmp_path}/project")))',
    ]
    assert '(allow network-outbound (remote ip "*:*"))' in rules(tmp_path, network=True)
