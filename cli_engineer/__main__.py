"""`python -m cli_engineer`."""

from cli_engineer.frontends.cli.main import main

main()
