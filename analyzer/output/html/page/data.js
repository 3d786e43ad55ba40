// Unpacks what analyzer/output/html/data.cpp wrote. Times are nanoseconds from a process's `origin`.
import { idleStretches } from "./idle.js";

/**
 * @typedef {[number, number]} Span
 * @typedef {{lane: number, paint: string, findings: number, bins: string}} Track `findings` has a bit for each.
 * @typedef {{card: number, count: number, countByLane: Record<string, number>, span: Span,
 *   rows: Span | null}} OwnFinding
 * @typedef {{span: Span, steps: number, typical: Span, median: number, times: number[], stepsInEach: number}} Loop
 * @typedef {{paint: string, toGpu: boolean, copies: number, size: number, rate: number, slowest: number,
 *   fastest: number, findings: number}} Sizes
 * @typedef {{rowBytes: number, columns: Span[], rows: string[], layers: Record<string, number[]>}} Heat
 *
 * @typedef {object} Packed
 * @property {string} name
 * @property {number} origin
 * @property {number} length
 * @property {number} total How many events the process has.
 * @property {number} rangesLeftOut
 * @property {Span[]} complete Where every event is among the marks.
 * @property {Span[]} pauses
 * @property {number} binCount 0 where all events are there.
 * @property {OwnFinding[]} findings
 * @property {Loop | null} loop
 * @property {boolean} showsIdle Whether the GPU was idle wherever no work is drawn.
 * @property {{kind: string, group: string, label: string}[]} lanes
 * @property {Track[]} tracks
 * @property {[number, string, string, boolean, boolean][]} kinds Track, name, place, has bytes, has a wait.
 * @property {number[]} marks
 * @property {{sizes: Sizes[], limits: {label: string, rate: number}[]}} bandwidth
 * @property {Heat | null} heat
 *
 * @typedef {{start: number, end: number, waited: number, bytes: number, track: Track, name: string, place: string}} Mark
 * @typedef {Packed & {events: Mark[], idle: Mark[], shares: Float32Array[]}} Process
 */

/** @type {Record<string, string>} In the order in which they stack. */
export const PAINTS = {
  pageable: "Pageable copy",
  pinned: "Pinned copy",
  managed: "Unified memory",
  device: "Device memory",
  unknown: "Copy, memory unknown",
  wait: "Waiting for the GPU",
  fault: "Page fault",
  allocation: "Allocation",
  kernel: "Kernel",
  call: "Other call",
  code: "The host's own code",
  range: "NVTX range",
  idle: "GPU idle",
};

/** @param {string} packed @param {number} bins */
function sharesOf(packed, bins) {
  const levels = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz";
  const shares = new Float32Array(bins);
  let at = 0;
  for (const [, letter, more] of packed.matchAll(/([A-Za-z])(?:\*(\d+)\*)?/g)) {
    const end = at + 1 + Number(more ?? 0);
    shares.fill(levels.indexOf(letter) / (levels.length - 1), at, end);
    at = end;
  }
  return shares;
}

/** @param {Packed} packed @returns {Process} */
export function unpack(packed) {
  const numbers = packed.marks;
  /** @type {Mark[]} */
  const events = [];
  for (let at = 0, start = 0; at < numbers.length; ) {
    const [track, name, place, hasBytes, waits] = packed.kinds[numbers[at++]];
    start += numbers[at++];
    const end = start + numbers[at++];
    const size = hasBytes ? numbers[at++] : 0;
    events.push({
      start,
      end,
      bytes: size,
      waited: waits ? numbers[at++] : 0,
      track: packed.tracks[track],
      name,
      place,
    });
  }
  const shares = packed.tracks.map((track) => sharesOf(track.bins, packed.binCount));
  if (!packed.loop || !packed.showsIdle) return { ...packed, events, idle: [], shares };
  const track = { lane: packed.lanes.length, paint: "idle", findings: 0, bins: "" };
  const lanes = [...packed.lanes, { kind: "idle", group: "GPU idle", label: "" }];
  return { ...packed, lanes, events, idle: idleStretches(packed, events, track, packed.loop.median), shares };
}

/** Whether it is a range or the host's own code, which only give the other events a context. @param {Mark} mark */
export const isContext = (mark) => mark.track.paint === "range" || mark.track.paint === "code";

/** A call that mostly waits is a wait, whatever it was called for. @param {Mark} mark */
export const mainPaint = (mark) => (mark.waited > (mark.end - mark.start) / 2 ? "wait" : mark.track.paint);

/** The bits of the process's findings that became this card. @param {Packed} process @param {number} card */
export function bitsOf(process, card) {
  return process.findings.reduce((bits, own, at) => (card >= 0 && own.card === card ? bits | (1 << at) : bits), 0);
}

/** With no finding picked, all counts. @param {{findings: number}} thing @param {number} picked */
export const belongs = (thing, picked) => picked === 0 || (thing.findings & picked) !== 0;

/** @param {Packed} process @param {number} from @param {number} to */
export const isComplete = (process, from, to) => process.complete.some(([start, end]) => start <= from && to <= end);
