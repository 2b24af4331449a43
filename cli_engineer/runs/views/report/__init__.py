"""report.html: one self-contained page about a run, with no script and no request to the network."""

from cli_engineer.runs.views.report.page import write

__all__ = ["write"]
