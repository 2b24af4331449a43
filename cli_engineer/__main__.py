"""`python -m cli_engineer`."""

from cli_engineer.frontends.cli.app import main

main()
