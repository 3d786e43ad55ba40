"""Holds predicted savings against measured ones."""

import statistics
from dataclasses import dataclass

from predict import Prediction
from programs import Fix, Program

Seconds = dict[str, list[float]]  # The timed part of each bare run by version, and that of the "recorded" run.
MOST_ERROR, LEAST_INSIDE, MOST_FOR_A_CONTROL = 0.10, 0.80, 0.05
HEADER = (
    "| Program | Findings and lines | Slow, s | Recorded, s | Measured saving, s | Predicted, s | Range, s | Error "
    "| Miss |\n|---|---|---|---|---|---|---|---|---|"
)


def error_scale(slow: float, fixed: float) -> float:
    """An error is relative to the saving, or to a tenth of the slow time if that is more."""
    return max(slow - fixed, slow / 10)


@dataclass
class Outcome:
    program: Program
    fix: Fix
    seconds: Seconds
    predicted: Prediction

    @property
    def is_control(self) -> bool:
        return not self.fix.changes

    @property
    def is_timed(self) -> bool:
        return (self.fix.version or "slow") in self.seconds

    @property
    def slow(self) -> float:
        """The recorded time stands in until there is a bare one."""
        return statistics.median(self.seconds.get("slow") or self.seconds["recorded"])

    @property
    def measured(self) -> float:
        return self.slow - statistics.median(self.seconds[self.fix.version or "slow"])

    @property
    def error(self) -> float:
        return abs(self.predicted.expected - self.measured) / error_scale(self.slow, self.slow - self.measured)

    @property
    def inside(self) -> bool:
        return self.predicted.low <= self.measured <= self.predicted.high

    @property
    def promises_too_much(self) -> bool:
        return self.is_control and self.predicted.expected > MOST_FOR_A_CONTROL * self.slow

    def findings(self) -> str:
        lines: dict[str, dict[str, None]] = {}
        for finding in self.predicted.findings:
            lines.setdefault(finding["rule"], {})[str(finding["site"]["line"] or "?")] = None
        return "; ".join(f"`{rule}` {', '.join(numbers)}" for rule, numbers in lines.items()) or "none"

    def row(self) -> str:
        predicted, scored = self.predicted, self.is_timed and not self.is_control
        misses = {
            f"promised {predicted.expected / self.slow:.0%} of its time": self.promises_too_much,
            "outside the range": scored and not self.inside,
            "not timed": not self.is_timed,
        }
        version = f", `{self.fix.version}`" if self.program.real and self.fix.version else ""
        cells = [
            f"`{self.program.name}`{version}" + (" (control)" if self.is_control else ""),
            self.findings(),
            f"{self.slow:.3f}" if "slow" in self.seconds else "",
            f"{self.seconds['recorded'][0]:.3f}" if "recorded" in self.seconds else "",
            f"{self.measured:.3f}" if self.is_timed and self.fix.version else "",
            f"{predicted.expected:.3f}",
            "" if self.is_control else f"{predicted.low:.3f} to {predicted.high:.3f}",
            f"{self.error:.0%}" if scored else "",
            "; ".join(predicted.faults + [miss for miss, found in misses.items() if found] + predicted.remarks),
        ]
        return f"| {' | '.join(cells)} |"


def summary(outcomes: list[Outcome]) -> tuple[str, bool]:
    """Sentences of figures, and whether they all meet their targets."""
    fixes = [outcome for outcome in outcomes if outcome.is_timed and not outcome.is_control]
    controls = sum(outcome.is_control for outcome in outcomes)
    too_much = sum(outcome.promises_too_much for outcome in outcomes)
    wrong = sum(bool(outcome.predicted.faults) for outcome in outcomes)
    text = f"Controls promised over {MOST_FOR_A_CONTROL:.0%} of their time: {too_much} of {controls} (target 0)."
    if any(not outcome.program.real for outcome in outcomes):
        text += f" Pairs with a wrong top finding: {wrong} (target 0)."
    if not fixes:
        return text, too_much == wrong == 0
    error = statistics.median(fix.error for fix in fixes)
    inside = sum(fix.inside for fix in fixes)
    width = statistics.median((fix.predicted.high - fix.predicted.low) / max(fix.measured, 1e-9) for fix in fixes)
    text = (
        f"Median error {error:.1%} (target {MOST_ERROR:.0%}). "
        f"Inside the range: {inside} of {len(fixes)}, or {inside / len(fixes):.0%} (target {LEAST_INSIDE:.0%}). "
        f"Median range {width:.0%} of the saving. {text}"
    )
    return text, too_much == wrong == 0 and error <= MOST_ERROR and inside / len(fixes) >= LEAST_INSIDE
