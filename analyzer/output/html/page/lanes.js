// Draws the timeline. An event that is wide enough is a box. The rest add up to a bar in each column of pixels, whose
// height is the share of the time that they fill.
import { belongs, isComplete, PAINTS } from "./data.js";
import { themed } from "./dom.js";
import { duration } from "./format.js";

/** @import {Mark, Process} from "./data.js" */
/** @typedef {{from: number, to: number, picked: number, current: Mark | null, gutter: number}} View */
/** @typedef {{top: number, height: number}} Row */

export const GUTTER = 152;
// On a narrow screen a group's name stands above its lanes, which leaves them more room.
export const NARROW_GUTTER = 76;
const HEADING = 14;
const NARROWEST_BOX = 2;
const LOWEST_BAR = 3; // However brief, what happened shows.
const FADED = 0.22;
const PAINT_ORDER = Object.keys(PAINTS);

/** @param {Process} process @param {number} gutter @returns {Row[]} */
export function layOut(process, gutter) {
  const usual = process.lanes.length > 12 ? 18 : process.lanes.length > 5 ? 22 : 30;
  let top = 4;
  return process.lanes.map((lane, at) => {
    const opensGroup = lane.group !== process.lanes[at - 1]?.group;
    if (at > 0) top += opensGroup ? 9 : 3;
    if (opensGroup && lane.label && gutter < GUTTER) top += HEADING;
    const row = { top, height: lane.group === "NVTX" ? 18 : usual };
    top += row.height;
    return row;
  });
}

/** An event can touch two columns, so the next one does not count. @param {Float32Array} filled @param {number} column */
function isLone(filled, column) {
  for (let away = 2; away <= 12; away++) {
    if (filled[column - away] > 0 || filled[column + away] > 0) return false;
  }
  return true;
}

/** For each lane, how much of each column is filled: by the picked finding's paints, and then by the others'. */
class Columns {
  /** @param {Process} process @param {View} view @param {number} width */
  constructor(process, view, width) {
    this.view = view;
    this.width = Math.ceil(width);
    this.scale = width / (view.to - view.from);
    /** @type {(Float32Array | undefined)[][]} */
    this.lanes = process.lanes.map(() => []);
  }

  /** @param {number} time */
  x(time) {
    return (time - this.view.from) * this.scale;
  }

  /** @param {Mark["track"]} track @param {string} paint @param {number} start @param {number} end @param {number} share */
  add(track, paint, start, end, share) {
    const slot = PAINT_ORDER.indexOf(paint) + (belongs(track, this.view.picked) ? 0 : PAINT_ORDER.length);
    const filled = this.lanes[track.lane][slot] ?? new Float32Array(this.width);
    this.lanes[track.lane][slot] = filled;
    const left = Math.max(0, this.x(start));
    const right = Math.min(this.width, Math.max(this.x(end), this.x(start) + 1e-6));
    for (let column = Math.floor(left); column < right; column++) {
      filled[column] += share * (Math.min(right, column + 1) - Math.max(left, column));
    }
  }

  /** Bins stand in wherever the events are not all there. @param {Process} process */
  addBins(process) {
    const each = process.length / process.binCount;
    const edges = [0, ...process.complete.flat(), process.length];
    for (let gap = 0; gap < edges.length; gap += 2) {
      const from = Math.max(edges[gap], this.view.from);
      const to = Math.min(edges[gap + 1], this.view.to);
      process.tracks.forEach((track, at) => {
        for (let bin = Math.floor(from / each); from < to && bin * each < to; bin++) {
          const share = process.shares[at][bin];
          if (share > 0)
            this.add(track, track.paint, Math.max(from, bin * each), Math.min(to, (bin + 1) * each), share);
        }
      });
    }
  }

  /** @param {CanvasRenderingContext2D} pen @param {Row[]} rows */
  draw(pen, rows) {
    this.lanes.forEach((slots, lane) => {
      const { top, height } = rows[lane];
      const total = new Float32Array(this.width);
      const stacked = new Float32Array(this.width);
      for (const filled of slots) {
        for (let column = 0; filled && column < this.width; column++) total[column] += filled[column];
      }
      slots.forEach((filled, slot) => {
        const picked = slot < PAINT_ORDER.length;
        pen.fillStyle = themed(PAINT_ORDER[slot % PAINT_ORDER.length]);
        pen.globalAlpha = picked ? 1 : FADED;
        for (let column = 0; filled && column < this.width; column++) {
          if (filled[column] <= 0) continue;
          const first = picked && stacked[column] === 0;
          // A lone bar is easy to miss, so it gets a faint stem. Stems side by side would look like a busy lane.
          if (first && isLone(filled, column)) {
            pen.globalAlpha = FADED;
            pen.fillRect(column, top, 1, height);
            pen.globalAlpha = 1;
          }
          const bar = Math.max(LOWEST_BAR, height * Math.min(1, total[column]));
          const least = first && this.view.picked !== 0 ? LOWEST_BAR : 0;
          const tall = Math.min(Math.max(least, (bar * filled[column]) / total[column]), height - stacked[column]);
          stacked[column] += tall;
          pen.fillRect(column, top + height - stacked[column], 1, tall);
        }
      });
    });
    pen.globalAlpha = 1;
  }
}

/** @param {CanvasRenderingContext2D} pen @param {string} text @param {number} room */
function fitted(pen, text, room) {
  const width = pen.measureText(text).width;
  if (width <= room) return text;
  const letters = Math.floor((text.length * room) / width) - 2;
  return letters < 3 ? "" : `${text.slice(0, letters)}…`;
}

/** @param {CanvasRenderingContext2D} pen @param {Mark} mark @param {Row} row @param {Columns} columns */
function drawBox(pen, mark, { top, height }, columns) {
  const [left, turn, right] = [mark.start, mark.start + mark.waited, mark.end].map((time) =>
    Math.max(0, Math.min(columns.width, columns.x(time))),
  );
  const picked = belongs(mark.track, columns.view.picked);
  const isIdle = mark.track.paint === "idle";
  const gap = right - left > 4 ? 1 : 0; // Keeps neighbours apart.
  pen.globalAlpha = picked ? 1 : FADED;
  pen.fillStyle = themed("wait");
  pen.fillRect(left, top, Math.max(0, Math.min(turn, right - gap) - left), height);
  pen.fillStyle = themed(mark.track.paint);
  pen.fillRect(turn, top, Math.max(0, right - gap - turn), height);
  pen.globalAlpha = 1;
  if (right - left < 36) return;
  pen.fillStyle = !picked ? themed("muted") : isIdle ? themed("text") : "#0b0e14";
  // An idle stretch's name begins with its length, which is of no use if it is cut.
  const name = isIdle && right - left < 90 ? duration(mark.end - mark.start) : mark.name;
  const margin = isIdle && right - left < 56 ? 1 : 5;
  pen.fillText(fitted(pen, name, right - left - 2 * margin), left + margin, top + height / 2 + 0.5);
}

/** @param {CanvasRenderingContext2D} pen @param {Process} process @param {Row[]} rows @param {number} gutter @param {number} width */
function drawFrame(pen, process, rows, gutter, width) {
  process.lanes.forEach((lane, at) => {
    const { top, height } = rows[at];
    pen.globalAlpha = 0.6;
    pen.fillStyle = themed("sunken");
    pen.fillRect(0, top, width, height);
    pen.globalAlpha = 1;
    pen.fillStyle = themed("muted");
    pen.textAlign = "right";
    pen.fillText(lane.label, -8, top + height / 2);
    pen.textAlign = "left";
    if (at > 0 && lane.group === process.lanes[at - 1].group) return;
    pen.save();
    pen.font = `600 ${pen.font}`;
    pen.fillStyle = themed("text");
    pen.fillText(lane.group, 2 - gutter, lane.label && gutter < GUTTER ? top - HEADING / 2 : top + height / 2);
    pen.restore();
  });
}

/**
 * Bins cannot tell when the GPU idled, and an empty lane would say that it never did.
 * @param {CanvasRenderingContext2D} pen @param {Process} process @param {Row} row @param {Columns} columns
 */
function drawUnknownIdle(pen, process, { top, height }, columns) {
  const edges = [0, ...process.complete.flat(), process.length].map((time) => columns.x(time));
  pen.fillStyle = themed("muted");
  for (let gap = 0; gap < edges.length; gap += 2) {
    const [left, right] = [Math.max(0, edges[gap]), Math.min(columns.width, edges[gap + 1])];
    pen.fillText(fitted(pen, "Not shown for binned events", right - left - 10), left + 5, top + height / 2);
  }
}

/**
 * @param {CanvasRenderingContext2D} pen @param {Process} process @param {Row[]} rows @param {View} view
 * @param {number} width @param {number} height
 */
export function drawLanes(pen, process, rows, view, width, height) {
  drawFrame(pen, process, rows, view.gutter, width);
  pen.beginPath();
  pen.rect(0, 0, width, height);
  pen.clip();
  const columns = new Columns(process, view, width);
  if (process.binCount > 0) columns.addBins(process);
  const boxes = [];
  for (const marks of [process.events, process.idle]) {
    for (const mark of marks) {
      if (mark.start > view.to) break;
      if (mark.end < view.from) continue;
      if ((mark.end - mark.start) * columns.scale >= NARROWEST_BOX) {
        boxes.push(mark);
      } else if (isComplete(process, mark.start, mark.start)) {
        if (mark.waited > 0) columns.add(mark.track, "wait", mark.start, mark.start + mark.waited, 1);
        columns.add(mark.track, mark.track.paint, mark.start + mark.waited, mark.end, 1);
      }
    }
  }
  columns.draw(pen, rows);
  for (const mark of boxes) drawBox(pen, mark, rows[mark.track.lane], columns);
  if (process.lanes.at(-1)?.kind === "idle") drawUnknownIdle(pen, process, rows[rows.length - 1], columns);

  for (const [start, end] of process.pauses) {
    const left = Math.max(0, columns.x(start));
    const wide = Math.min(width, columns.x(end)) - left;
    if (wide <= 0) continue;
    pen.fillStyle = themed("line");
    pen.fillRect(left, 0, wide, height);
    pen.fillStyle = themed("muted");
    pen.fillText(fitted(pen, "Not recorded", wide - 10), left + 5, height / 2);
  }
  if (view.current) {
    const { top, height: tall } = rows[view.current.track.lane];
    const [left, right] = [view.current.start, view.current.end].map((time) =>
      Math.max(-4, Math.min(width + 4, columns.x(time))),
    );
    pen.strokeStyle = themed("text");
    pen.lineWidth = 2;
    pen.strokeRect(left - 1, top - 1, right - left + 2, tall + 2);
  }
}
