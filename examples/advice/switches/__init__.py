"""The table of libraries' own switches. Each entry is an example, whose header says how to recognise the stall."""

from advice.pytorch import Work

__all__ = ["Work"]
