"""The tools that write, for models that were trained on them. Each call becomes a block, and is applied as one."""

from collections.abc import Callable

from cli_engineer.agent.tools.tool import CallContext, Tool, ToolOutput, tool
from cli_engineer.artifacts.blocks import Action, Block
from cli_engineer.core.bus import Span


def writing_tools(apply: Callable[[Span, Block], ToolOutput]) -> list[Tool]:
    """`apply` journals what it does, so a call that a crash cut off can be made again."""

    def edit_file(call: CallContext, path: str, old: str, new: str, replace_all: bool = False) -> ToolOutput:
        """Replace `old`, which must occur once, with `new`."""
        return apply(call.span, Block(path, new, Action.REPLACE, old=old, everywhere=replace_all))

    def write_file(call: CallContext, path: str, content: str) -> ToolOutput:
        """Write a whole file."""
        return apply(call.span, Block(path, content))

    return [tool(function, safe_to_repeat=True) for function in (edit_file, write_file)]
