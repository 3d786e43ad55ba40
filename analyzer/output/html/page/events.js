// The timeline's events in words.
import { belongs, isComplete, isContext, mainPaint, PAINTS } from "./data.js";
import { find, make, swatch, tableRow } from "./dom.js";
import { bytes, count, counted, duration, instant, rate } from "./format.js";

/** @import {Mark, OwnFinding, Process} from "./data.js" */
/** @import {View} from "./lanes.js" */

const ROWS_LISTED = 6;
const IDLE_LISTED = 3;
/** @type {[string[], string, string][]} Kinds of lanes, and what one or many of their events are. */
const NOUNS = [
  [["thread"], "call", "calls"],
  [["htod", "dtoh"], "copy", "copies"],
  [["local"], "copy or memset on the GPU", "copies or memsets on the GPU"],
  [["kernels"], "kernel", "kernels"],
  [["umIn", "umOut"], "migration", "migrations"],
  [["faults"], "fault record", "fault records"],
];

/** "20 calls and 20 copies" @param {OwnFinding[]} findings */
export function countEvents(findings) {
  const phrases = NOUNS.flatMap(([lanes, one, many]) => {
    const counts = findings.flatMap((own) => lanes.map((lane) => own.countByLane[lane] ?? 0));
    const total = counts.reduce((sum, number) => sum + number, 0);
    return total > 0 ? counted(total, one, many) : [];
  });
  return new Intl.ListFormat("en-GB").format(phrases);
}

/** @param {Process} process @param {Mark} mark */
export function describeEvent(process, mark) {
  const length = mark.end - mark.start;
  const transfers = process.lanes[mark.track.lane].group !== "Host" && length > 0;
  const from = `from ${instant(process.origin + mark.start, 1000)}`;
  if (mark.track.paint === "idle") return [`${PAINTS.idle}, ${from}`, mark.name];
  const rest =
    mainPaint(mark) === "wait"
      ? `The call's own work took ${duration(length - mark.waited)} of it`
      : `It waited for the GPU for ${duration(mark.waited)} of it`;
  return [
    mark.name,
    `${PAINTS[mainPaint(mark)]}: ${duration(length)}, ${from}`,
    mark.waited > 0 ? rest : "",
    mark.bytes > 0 ? bytes(mark.bytes) + (transfers ? ` at ${rate((mark.bytes / length) * 1e9)}` : "") : "",
    mark.place,
  ];
}

/** @param {Process} process */
export function describeFidelity(process) {
  const deep = process.rangesLeftOut > 0 ? ` Left out: ${counted(process.rangesLeftOut, "deeper NVTX range")}.` : "";
  const bars =
    "A copy or a kernel is two events: the host's call and the GPU's work. " +
    "Where events are too narrow to draw, a bar's height is the share of the time that they fill.";
  if (process.binCount === 0) return `All ${count(process.total)} events are here. ${bars}${deep}`;
  return (
    `Binned: ${count(process.total)} events are summed in bins of ${duration(process.length / process.binCount)}. ` +
    `A sample of ${count(process.events.length)} is exact: the longest, and all in ` +
    `${counted(process.complete.length, "close-up")}, marked green below the timeline. ${bars}${deep}`
  );
}

/** The longest stretches in view. @param {Process} process @param {View} view */
export function listIdle(process, { from, to }) {
  const margin = (to - from) / 40; // What only touches the view's edge belongs to the step beside it.
  const longest = process.idle
    .filter(({ start, end }) => (from <= 0 || end > from + margin) && (to >= process.length || start < to - margin))
    .sort((a, b) => b.end - b.start - (a.end - a.start))
    .slice(0, IDLE_LISTED);
  const what = isComplete(process, from, to) ? "in view" : "in the exact part of the view";
  find("#idle").hidden = longest.length === 0;
  find("#idle dt").textContent = `Longest idle ${what}`;
  find("#idle ul").replaceChildren(...longest.map((mark) => make("li", "", mark.name)));
}

/** The least distance between two starts, but at most a microsecond. @param {Mark[]} marks */
function finestStep(marks) {
  return Math.min(1000, ...marks.flatMap((a) => marks.map((b) => a.start - b.start)).filter((apart) => apart > 0));
}

/** @param {Process} process @param {View} view @param {(mark: Mark) => void} visit */
export function listEvents(process, view, visit) {
  /** @type {Mark[]} */
  const longest = [];
  let seen = 0;
  for (const mark of process.events) {
    if (mark.start > view.to) break;
    if (mark.end < view.from || !belongs(mark.track, view.picked) || isContext(mark)) continue;
    seen++;
    let place = longest.length;
    while (place > 0 && longest[place - 1].end - longest[place - 1].start < mark.end - mark.start) place--;
    if (place === ROWS_LISTED) continue;
    longest.splice(place, 0, mark);
    longest.splice(ROWS_LISTED);
  }
  const noun = isComplete(process, view.from, view.to) ? "event" : "sampled event";
  const these = `${counted(seen, noun)}${view.picked === 0 ? "" : " of this finding"} in view`;
  find("#events caption").textContent = seen > ROWS_LISTED ? `The longest of ${these}` : these;

  const body = find("#events tbody");
  const hadFocus = body.contains(document.activeElement);
  const rows = longest.map((mark) => {
    const button = make("button", "", swatch(mainPaint(mark)), mark.name);
    button.title = describeEvent(process, mark).filter(Boolean).join("\n");
    button.addEventListener("click", () => visit(mark));
    const start = instant(process.origin + mark.start, finestStep(longest), process.origin + view.to);
    return tableRow(
      [button, mark.place],
      [start, duration(mark.end - mark.start), mark.bytes > 0 ? bytes(mark.bytes) : ""],
    );
  });
  body.replaceChildren(...rows);
  if (hadFocus) find("#timeline").focus({ preventScroll: true });
}
