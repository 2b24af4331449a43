"""The Executor: carries out a plan's steps, several at a time."""

from cli_engineer.stages.executor.schedule import Executor
from cli_engineer.stages.executor.step import StepWork, Workbench

__all__ = ["Executor", "StepWork", "Workbench"]
