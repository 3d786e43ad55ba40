"""Describes a program and its fixes, and finds the small ones that each have one fault: the pairs."""

import re
from dataclasses import dataclass, field
from pathlib import Path

PINNING = ("pageable-copy", "demand-paged-copy", "sync-copy")


@dataclass(frozen=True)
class Change:
    """Says which findings a fix removes."""

    rules: tuple[str, ...]
    lines: tuple[int, ...]  # In the program's own file.
    libraries: tuple[str, ...] = ()  # If given, one of these files made the call.


@dataclass(frozen=True)
class Fix:
    version: str | None  # The program's argument. None if the program has only its slow version.
    changes: tuple[Change, ...] = ()  # Empty for a control, which has nothing to win.
    held_to: tuple[str, ...] = ()  # If given, only these rules must stay below a control's limit.


@dataclass(frozen=True)
class Loop:
    """The steps of one level of a program's loop. Those of an inner loop are summed over all outer steps."""

    timed: int
    warm_up: int


@dataclass
class Program:
    name: str
    source: Path
    fixes: tuple[Fix, ...]
    environment: dict[str, str] = field(default_factory=dict)
    real: bool = False
    loops: tuple[Loop, ...] = ()  # Outermost first. Empty if all that a fix saves lies in the timed part.
    prepare: Path | None = None  # A script that writes the program's input.

    @property
    def versions(self) -> list[str]:
        return ["slow", *(fix.version for fix in self.fixes if fix.version)]

    @property
    def is_control(self) -> bool:
        return not any(fix.changes for fix in self.fixes)

    @property
    def folder_name(self) -> str:
        return self.name.replace(" ", "-")


def pair(source: Path, rule: str | None, setting: str = "", held_to: tuple[str, ...] = ()) -> Program:
    lines = source.read_text().splitlines()
    culprits = tuple(number for number, line in enumerate(lines, 1) if line.endswith(" culprit"))
    fix = Fix("fixed", (Change((rule,), culprits),) if rule else (), held_to)
    variable, _, value = setting.partition("=")
    return Program(f"{source.name} {setting}".strip(), source, (fix,), {variable: value} if setting else {})


def own_pairs() -> list[Program]:
    pairs = []
    for source in sorted((Path(__file__).resolve().parent / "pairs").iterdir()):
        if source.is_file() and (expected := re.search(r"Expect: ([a-z-]+)", source.read_text())):
            pairs.append(pair(source, None if expected[1] == "nothing" else expected[1]))
    return pairs


def listed_pairs(folder: Path) -> list[Program]:
    """Reads the tables in the folder's README: a program, two times, and the rule in backquotes if there is one.

    "With `NAME=VALUE`" after the rule names a setting with which the fixed version only pins, and wins nothing.
    """
    pairs = []
    row = re.compile(r"^\| `(\S+)`(?: with `(\w+=\w+)`)? \|[^|]+\|[^|]+\| (?:`([a-z-]+)`)?(.*)", re.MULTILINE)
    for file, setting, rule, remark in row.findall((folder / "README.md").read_text()):
        pairs.append(pair(folder / file, rule or None, setting))
        if only_pins := re.search(r"With `(\w+=\w+)`", remark):
            pairs.append(pair(folder / file, None, only_pins[1], PINNING))
    return pairs
