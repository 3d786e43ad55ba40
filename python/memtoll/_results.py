"""The parts of a report, with the names that they have in its JSON. Times are nanoseconds, and None means unknown."""

from __future__ import annotations

import dataclasses
import functools
import typing
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any


@dataclass(frozen=True)
class Saving:
    low: int = 0
    expected: int = 0
    high: int = 0


@dataclass(frozen=True)
class Frame:
    file: str | None
    line: int | None
    function: str | None
    module: str | None
    language: str


@dataclass(frozen=True)
class LibraryLine:
    """The line of an installed package that made a call for the user's line."""

    package: str
    file: str
    line: int
    function: str


@dataclass(frozen=True)
class Site:
    """The user's line. `via` is the library's operation that it called, such as "item"."""

    file: str | None
    line: int | None
    function: str | None
    module: str | None
    via: str | None
    library: LibraryLine | None
    pooled_ns: int = field(repr=False)
    stack: tuple[Frame, ...] = field(repr=False)
    note: str | None


@dataclass(frozen=True, repr=False)
class Finding:
    rule: str
    suspected: bool
    site: Site
    count: int
    bytes: int
    blocked_ns: int
    waited_ns: int
    saving_ns: Saving
    phase: str | None
    once: bool
    steps: int | None
    mean_step_ns: int
    saving_per_step_ns: Saving | None
    share_of_step: float | None
    needs_other_fixes: bool
    processes: int
    spread: Mapping[str, Any] | None
    other_sites: tuple[Site, ...]
    other_rules: tuple[str, ...]
    range: str | None
    what: str
    why: str
    fix: str
    price: str | None
    trap: str | None
    basis: str | None
    no_known_fix: bool
    details: Mapping[str, Any]
    table: Mapping[str, Any] | None

    def __repr__(self) -> str:
        return f"<Finding {self.rule} at {self.site.file or self.site.function}:{self.site.line}: {self.what}>"


@dataclass(frozen=True)
class Loop:
    steps: int
    step_ns: int
    start_ns: int
    duration_ns: int
    inner: Loop | None


@dataclass(frozen=True)
class CopyTotal:
    copies: int
    bytes: int


@dataclass(frozen=True)
class Totals:
    copies: int = 0
    bytes: int = 0
    by_direction: Mapping[str, CopyTotal] = field(default_factory=dict)
    by_memory_kind: Mapping[str, CopyTotal] = field(default_factory=dict)
    pageable_copies: int = 0
    unknown_kind_copies: int = 0
    kernels: int = 0
    memsets: int = 0
    api_calls: int = 0
    um: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class NotSeen:
    """Something that is missing. Its `state` is "could_not_see" or "nothing_happened"."""

    what: str
    sources: tuple[str, ...]
    state: str
    code: str
    reason: str
    next_step: str
    lost: int | None


_hints: Callable[[Any], dict[str, Any]] = functools.cache(typing.get_type_hints)


def fields_from(kind: type[Any], data: Mapping[str, Any]) -> dict[str, Any]:
    """Takes those values from a JSON object that the dataclass has fields for."""
    names = (each.name for each in dataclasses.fields(kind))
    return {name: _converted(_hints(kind)[name], data[name]) for name in names if name in data}


def _converted(kind: Any, value: Any) -> Any:
    inner = typing.get_args(kind)
    if value is None:
        return None
    if type(None) in inner:
        return _converted(inner[0], value)
    if typing.get_origin(kind) is tuple:
        return tuple(_converted(inner[0], item) for item in value)
    if typing.get_origin(kind) is Mapping:
        return {key: _converted(inner[1], item) for key, item in value.items()}
    return kind(**fields_from(kind, value)) if isinstance(kind, type) and dataclasses.is_dataclass(kind) else value
