"""Lists the examples, from the same comments that memtoll reads. It imports no GPU library."""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

FOLDER = Path(__file__).resolve().parent
HEADER = re.compile(r"^(?:#|//) (?=Example: )", re.MULTILINE)
FIELD = re.compile(r"^(?:(?:#|//) )?([A-Z][a-z ]+): (.*(?:\n(?:#|//)   .*)*)", re.MULTILINE)
VERSIONS = re.compile(r"^( +)if .*slow.*\n((?:\1 .*\n|\n)+)\1.*else.*\n((?:\1 .*\n|\n)+)", re.MULTILINE)


@dataclass(frozen=True)
class Example:
    path: Path
    name: str
    fix: str
    trap: str
    see_also: tuple[str, ...]  # Other examples of this library whose code the advice quotes.
    needs: str  # What it takes to run this, beyond one GPU.
    checked: str  # For a switch: the package and version whose source it was checked against.
    frame: tuple[str, ...]  # For a switch: the file that identifies its stall, and the functions in it.
    innermost: bool  # For a switch: that frame is the library's line itself.
    copies: tuple[str, ...]  # For a switch: words that describe the stall's copies, starting with their direction.
    operation: str  # For a switch: the operation that makes them, if that matters.
    slow: str
    fixed: str

    @property
    def library(self) -> str:
        return self.path.parent.name

    def __str__(self) -> str:
        return f"{self.library}/{self.name}"


def parse(path: Path, text: str) -> Example:
    fields = {key: re.sub(r"\n(#|//) +", " ", value) for key, value in FIELD.findall(text)}
    versions = VERSIONS.search(text)
    if versions is None:
        raise ValueError(f"{path}: the example {fields['Example']} lacks a slow and a fixed version")
    return Example(
        path=path,
        name=fields["Example"],
        fix=fields.get("Fix", ""),
        trap=fields.get("Trap", ""),
        see_also=tuple(fields.get("See also", "").replace(",", " ").split()),
        needs=fields.get("Needs", ""),
        checked=fields.get("Checked", ""),
        frame=tuple(fields.get("Frame", fields.get("Line", "")).split()),
        innermost="Line" in fields,
        copies=tuple(fields.get("Copies", "").split()),
        operation=fields.get("Operation", ""),
        slow=textwrap.dedent(versions[2]).rstrip(),
        fixed=textwrap.dedent(versions[3]).rstrip(),
    )


def examples() -> list[Example]:
    paths = sorted(path for path in FOLDER.glob("*/*") if path.suffix in (".py", ".cu", ".cc", ".jl"))
    return [parse(path, text) for path in paths for text in HEADER.split(path.read_text())[1:]]
