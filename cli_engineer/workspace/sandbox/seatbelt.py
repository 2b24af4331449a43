"""The sandbox of macOS, through `sandbox-exec`. In its profile, a later rule overrides an earlier one."""

import json
from collections.abc import Iterable
from pathlib import Path

from cli_engineer.workspace.sandbox.policy import FULL_PROTECTION, Policy

# Whatever is not allowed is denied. That includes the services that would start a program outside the sandbox.
_WHAT_ANY_PROGRAM_NEEDS = (
    "(allow process-exec process-fork)",
    "(allow signal process-info* (target same-sandbox))",
    "(allow file-read* file-map-executable)",
    "(allow sysctl-read user-preference-read)",
    '(allow sysctl-write (sysctl-name "kern.grade_cputype"))',  # Java reads the processor's type so
    '(allow iokit-open (iokit-registry-entry-class "RootDomainUserClient"))',
    "(allow ipc-posix-sem ipc-posix-shm pseudo-tty system-socket)",
    '(allow file-write* file-ioctl (subpath "/dev"))',
)
_SYSTEM_SERVICES = (
    "system.opendirectoryd.libinfo", "system.opendirectoryd.membership", "system.notification_center", "logd",
    "system.logger", "bsd.dirhelper", "PowerManagement.control", "FSEvents",
)  # fmt: skip
_NETWORK_SERVICES = (
    "SystemConfiguration.configd", "SystemConfiguration.DNSConfiguration", "networkd", "trustd.agent", "ocspd",
    "SecurityServer",
)  # fmt: skip
_LOOPBACK = (
    '(allow network-bind network-inbound (local ip "*:*"))',
    '(allow network-outbound (remote ip "localhost:*"))',
)
_THE_NETWORK = (
    '(allow network-outbound (remote ip "*:*"))',
    '(allow network-outbound (remote unix-socket (path-literal "/private/var/run/mDNSResponder")))',
)


class Seatbelt:
    """Builds a profile for each command."""

    protects_within = True

    def wrap(self, command: list[str], policy: Policy) -> list[str]:
        rules = ["(version 1)", "(deny default)", *_WHAT_ANY_PROGRAM_NEEDS, *_services(_SYSTEM_SERVICES), *_LOOPBACK]
        if policy.network:
            rules += [*_THE_NETWORK, *_services(_NETWORK_SERVICES)]
        for place in _places(policy.all_writable):
            rules.append(f"(allow file-write* {place})")
            # A Unix socket counts as network. Those elsewhere belong to agents and daemons, and stay closed.
            rules.append(f"(allow network-bind network-inbound (local unix-socket {place}))")
            rules.append(f"(allow network-outbound (remote unix-socket {place}))")
        rules += [f"(deny file-write-unlink {place})" for place in _places(policy.pinned, reach="literal")]
        rules += [f"(deny file-write* {place})" for place in _places(policy.protected)]
        rules += [f"(deny file-read* {place})" for place in _places(policy.hidden)]
        return ["sandbox-exec", "-p", "\n".join(rules), *command]

    def __str__(self) -> str:
        return f"sandbox-exec (untested by this project): {FULL_PROTECTION}"


def _services(names: Iterable[str]) -> list[str]:
    return [f'(allow mach-lookup (global-name "com.apple.{name}"))' for name in names]


def _places(paths: Iterable[Path], reach: str = "subpath") -> list[str]:
    return [f"({reach} {json.dumps(str(path.resolve()), ensure_ascii=False)})" for path in paths]
