// The timeline's events in words.
import { belongs, isComplete, PAINTS } from "./data.js";
import { find, make, swatch, tableRow } from "./dom.js";
import { bytes, count, counted, duration, instant, rate } from "./format.js";

/** @import {Mark, Process} from "./data.js" */
/** @import {View} from "./lanes.js" */

const ROWS_LISTED = 6;

/** @param {Process} process @param {Mark} mark */
export function describeEvent(process, mark) {
  const length = mark.end - mark.start;
  const transfers = process.lanes[mark.track.lane].group !== "Host" && length > 0;
  return [
    mark.name,
    `${PAINTS[mark.track.paint]}: ${duration(length)}, from ${instant(process.origin + mark.start, 1000)}`,
    mark.waited > 0 ? `${duration(mark.waited)} of it waiting for earlier GPU work` : "",
    mark.bytes > 0 ? bytes(mark.bytes) + (transfers ? ` at ${rate((mark.bytes / length) * 1e9)}` : "") : "",
    mark.place,
  ];
}

/** @param {Process} process */
export function describeFidelity(process) {
  const deep = process.rangesLeftOut > 0 ? ` Left out: ${counted(process.rangesLeftOut, "deeper NVTX range")}.` : "";
  const bars = "Where events are too narrow to draw, a bar's height is the share of the time that they fill.";
  if (process.binCount === 0) return `All ${count(process.total)} events are here. ${bars}${deep}`;
  return (
    `Binned: ${count(process.total)} events are summed in bins of ${duration(process.length / process.binCount)}. ` +
    `A sample of ${count(process.events.length)} is exact: the longest, and all in ` +
    `${counted(process.complete.length, "close-up")}, marked green above. ${bars}${deep}`
  );
}

/** @param {Process} process @param {View} view @param {(mark: Mark) => void} visit */
export function listEvents(process, view, visit) {
  /** @type {Mark[]} */
  const longest = [];
  let seen = 0;
  for (const mark of process.events) {
    if (mark.start > view.to) break;
    if (mark.end < view.from || !belongs(mark.track, view.picked) || mark.track.paint === "range") continue;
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
    const button = make("button", "", swatch(mark.track.paint), mark.name);
    button.title = describeEvent(process, mark).filter(Boolean).join("\n");
    button.addEventListener("click", () => visit(mark));
    const start = instant(process.origin + mark.start, 1000);
    return tableRow(
      [button, mark.place],
      [start, duration(mark.end - mark.start), mark.bytes > 0 ? bytes(mark.bytes) : ""],
    );
  });
  body.replaceChildren(...rows);
  if (hadFocus) find("#timeline").focus();
}
