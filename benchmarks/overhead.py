"""What the agent itself costs, on a scripted model: start-up, a large project, parallel steps, money and growth.

Peers call home, so with --peers this runs only in a network namespace that has nothing but loopback.
docs/benchmarks.md has the commands.
"""

import argparse
import socket
import tempfile
from pathlib import Path

import growth
import price
import speed
from agents import PEERS, Agent
from bench import Bench

CASES = {
    "small": speed.one_file,
    "quick": speed.quick_commands,
    "django": speed.django,
    "ignored": speed.ignored_data,
    "parallel": speed.parallel,
    "price": price.thirty_turns,
    "growth": growth.tenfold,
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", nargs="+", choices=CASES, default=list(CASES))
    parser.add_argument("--peers", type=Path, help=f"a folder that holds any of {', '.join(PEERS.values())}")
    parser.add_argument("--django", type=Path, help="Django's source distribution")
    parser.add_argument("--runs", type=int, default=5)
    options = parser.parse_args()
    if options.peers and [name for _, name in socket.if_nameindex()] != ["lo"]:
        parser.error("with --peers, run this in a network namespace that has only loopback")
    known = [Agent(name, options.peers.resolve() / path) for name, path in PEERS.items()] if options.peers else []
    peers = [peer for peer in known if peer.program.exists()]
    with tempfile.TemporaryDirectory() as scratch:
        bench = Bench(Path(scratch), peers, options.runs, options.django and options.django.resolve())
        for case in options.only:
            CASES[case](bench)
            print(flush=True)


if __name__ == "__main__":
    main()
