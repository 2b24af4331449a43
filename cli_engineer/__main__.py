"""`python -m cli_engineer`."""

from cli_engineer.cli.app import main

main()
