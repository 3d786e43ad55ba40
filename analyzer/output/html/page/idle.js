// Finds the stretches in which no GPU worked, and says what the host did in each, as far as the capture shows.
import { counted, duration } from "./format.js";

/** @import {Mark, Packed, Span} from "./data.js" */

const GPU_LANES = ["kernels", "htod", "dtoh", "local"];
const HOST_LANES = ["range", "code", "thread"];

/** Only where every event is known. A pause is not idle time. @param {Packed} process @param {Mark[]} work */
function gapsBetween(process, work) {
  const busy = [...work.map((mark) => [mark.start, mark.end]), ...process.pauses].sort((a, b) => a[0] - b[0]);
  /** @type {Span[]} */
  const gaps = [];
  for (const [from, to] of process.complete) {
    let free = from;
    for (const [start, end] of busy) {
      if (start > to) break;
      if (start > free) gaps.push([free, start]);
      free = Math.max(free, end);
    }
    if (to > free) gaps.push([free, to]);
  }
  return gaps;
}

/**
 * The range, function or call that fits the gap best, among those that cover half of it. One that is as long as a step
 * says nothing about a part of the step. A thread whose code runs on after the gap is not the one that the GPU waited for.
 * @param {Mark[]} marks @param {Span} gap @param {number} step
 */
function bestFit(marks, [from, to], step) {
  let best = null;
  let closest = 0;
  for (const mark of marks) {
    const shared = Math.min(to, mark.end) - Math.max(from, mark.start);
    const fit = shared / (Math.max(to, mark.end) - Math.min(from, mark.start));
    const isWholeStep = mark.track.paint === "range" && mark.end - mark.start > 0.9 * step && fit < 0.9;
    const runsOn = mark.track.paint === "code" && mark.end - to > (to - from) / 10;
    if (shared >= (to - from) / 2 && fit >= closest && !isWholeStep && !runsOn) [best, closest] = [mark, fit];
  }
  return best;
}

/** Names the call that ends the host's longest silence in the gap. @param {Mark[]} calls @param {Span} gap */
function nextCallPhrase(calls, [from, to]) {
  let [next, silence, free] = [calls[0], 0, from];
  for (const call of calls) {
    if (call.start - free > silence) [next, silence] = [call, call.start - free];
    free = Math.max(free, call.end);
  }
  if (silence >= (to - from) / 2) return `before ${next.place || next.name}`;
  const last = calls.findLast((call) => call.start >= from);
  return last && calls.length > 1 ? `over ${counted(calls.length, "call")}, up to ${last.place || last.name}` : "";
}

/**
 * @param {Packed} process @param {Mark[]} events @param {Mark["track"]} track @param {number} step Its usual length.
 * @returns {Mark[]}
 */
export function idleStretches(process, events, track, step) {
  /** @param {Mark} mark */
  const kindOf = (mark) => process.lanes[mark.track.lane].kind;
  const work = events.filter((mark) => GPU_LANES.includes(kindOf(mark)));
  const host = events.filter((mark) => HOST_LANES.includes(kindOf(mark)));
  const cuts = process.complete.flat().filter((time) => time > 0 && time < process.length);
  /** @type {Mark[]} */
  let open = [];
  let at = 0;
  return gapsBetween(process, work).map((gap) => {
    const [start, end] = gap;
    for (; at < host.length && host[at].start <= end; at++) open.push(host[at]);
    open = open.filter((mark) => mark.end > start);
    const best = bestFit(open, gap, step);
    const calls = open.filter((mark) => kindOf(mark) === "thread");
    const phrases = [
      (cuts.includes(start) || cuts.includes(end) ? "at least " : "") + duration(end - start),
      best ? `in ${best.name}${best.place ? ` at ${best.place}` : ""}` : "",
      !best || kindOf(best) === "range" ? nextCallPhrase(calls, gap) : "",
    ];
    return { start, end, waited: 0, bytes: 0, track, name: phrases.filter(Boolean).join(" "), place: "" };
  });
}
