// What the timeline shows, and the mouse and keys that change it.
import { belongs, isComplete, isContext, PAINTS } from "./data.js";
import { chart, find, fixedScale, hideTip, make, swatch, timeAxis } from "./dom.js";
import { describeEvent, describeFidelity, listEvents, listIdle } from "./events.js";
import { duration } from "./format.js";
import { drawLanes, GUTTER, layOut, NARROW_GUTTER } from "./lanes.js";

/** @import {Mark, Process, Span} from "./data.js" */

const SHORTEST_VIEW = 200;
const STEP_MARGIN = 0.02; // chart_data.cpp keeps every event this near to the typical step.

export class Timeline {
  /** @param {Process} process @param {() => void} moved Called after each change of the view. */
  constructor(process, moved) {
    this.process = process;
    this.moved = moved;
    this.gutter = find("#timeline").clientWidth < 480 ? NARROW_GUTTER : GUTTER;
    this.rows = layOut(process, this.gutter);
    this.onTypicalStep = false;
    /** @type {import("./lanes.js").View} */
    this.view = { from: 0, to: process.length, picked: 0, current: null, gutter: this.gutter };
    const last = this.rows[this.rows.length - 1];
    this.plot = chart(
      find("#timeline"),
      {
        height: last.top + last.height + 28,
        padding: [0, 24, 0, this.gutter],
        scales: {
          x: { time: false, range: () => [process.origin + this.view.from, process.origin + this.view.to] },
          y: fixedScale(0, 1),
        },
        axes: [timeAxis(), { show: false }],
        cursor: { y: false, drag: { x: true, setScale: false, dist: 4 }, bind: { dblclick: () => null } },
        hooks: { setSelect: [() => this.zoomToSelection()] },
      },
      (pen, _plot, width, height) => drawLanes(pen, process, this.rows, this.view, width, height),
      (x, y) => this.describePoint(x, y),
    );
    this.listen(this.plot.over);

    const used = new Set(process.tracks.map((track) => track.paint));
    if (process.idle.length > 0) used.add("idle");
    const paints = Object.entries(PAINTS).filter(([paint]) => used.has(paint));
    find("#paints").replaceChildren(...paints.map(([paint, words]) => make("li", "", swatch(paint), words)));
    find("#fidelity").textContent = describeFidelity(process);
    this.showFirst();
  }

  // A real program can spend most of its run starting up, which would squeeze its loop into a corner.
  showFirst() {
    if (this.showTypicalStep()) return;
    const { findings, length } = this.process;
    const spans = findings.filter((own) => own.card >= 0).map((own) => own.span);
    const [from, to] = [Math.min(...spans.map((span) => span[0])), Math.max(...spans.map((span) => span[1]))];
    if (from < to && to - from < length / 2) {
      this.showWithMargin(from, to, 0.06);
    } else {
      this.showAll();
    }
  }

  /** @returns {boolean} Whether there is one. */
  showTypicalStep() {
    const step = this.process.loop?.typical;
    if (!step || step[1] <= 0 || step[0] >= this.process.length) return false;
    this.showStep(step);
    this.onTypicalStep = true;
    find("#extent").textContent = `A typical step: ${duration(step[1] - step[0])} of ${duration(this.process.length)}`;
    return true;
  }

  /** @param {Span} step */
  showStep([start, end]) {
    const margin = STEP_MARGIN * (end - start);
    this.mark(null);
    this.show(Math.max(0, start - margin), Math.min(this.process.length, end + margin));
  }

  /** Shows what another process's timeline showed: the same kind of view, or the same times. @param {Timeline} other */
  showLike(other) {
    const shift = other.process.origin - this.process.origin;
    if (other.onTypicalStep) {
      this.showFirst();
    } else if (other.view.to - other.view.from >= other.process.length) {
      this.showAll();
    } else {
      this.show(other.view.from + shift, other.view.to + shift);
    }
  }

  /** Outlines an event, and gives its figures. @param {Mark | null} mark */
  mark(mark) {
    this.view.current = mark;
    find("#current").textContent = mark ? describeEvent(this.process, mark).filter(Boolean).join(". ") : "";
  }

  /** @param {HTMLElement} over */
  listen(over) {
    over.addEventListener("dblclick", () => this.showAll());
    over.addEventListener("click", (pointer) => {
      this.mark(this.markAt(pointer.offsetX, pointer.offsetY));
      this.plot.redraw(false);
    });
    over.addEventListener("wheel", (wheel) => {
      const sideways = wheel.shiftKey ? wheel.deltaX + wheel.deltaY : wheel.deltaX;
      if (wheel.ctrlKey || wheel.metaKey) {
        this.zoomAt(Math.exp(Math.max(-50, Math.min(50, wheel.deltaY)) / 100), this.timeAt(wheel.offsetX));
      } else if (wheel.shiftKey || Math.abs(sideways) > Math.abs(wheel.deltaY)) {
        this.move(sideways / over.clientWidth);
      } else {
        return;
      }
      wheel.preventDefault();
    });
  }

  /** @param {number} x */
  timeAt(x) {
    return this.view.from + (x / this.plot.over.clientWidth) * (this.view.to - this.view.from);
  }

  /** @param {number} y */
  laneAt(y) {
    return this.rows.findIndex((row) => y >= row.top && y <= row.top + row.height);
  }

  /** The nearest event within two pixels. @param {number} x @param {number} y */
  markAt(x, y) {
    const lane = this.laneAt(y);
    const time = this.timeAt(x);
    let reach = this.timeAt(x + 2) - time;
    let nearest = null;
    for (const mark of this.process.lanes[lane]?.kind === "idle" ? this.process.idle : this.process.events) {
      if (mark.start > time + reach) break;
      const away = Math.max(0, mark.start - time, time - mark.end);
      if (mark.track.lane === lane && away <= reach) [nearest, reach] = [mark, away];
    }
    return nearest;
  }

  /** @param {number} x @param {number} y */
  describePoint(x, y) {
    const { process } = this;
    const mark = this.markAt(x, y);
    if (mark) return describeEvent(process, mark);
    const time = this.timeAt(x);
    if (isComplete(process, time, time)) return [];
    const bin = Math.floor((time / process.length) * process.binCount);
    /** @type {Record<string, number>} */
    const shares = {};
    process.tracks.forEach(({ lane, paint }, at) => {
      const share = process.shares[at][bin];
      if (lane === this.laneAt(y) && share > 0) shares[paint] = (shares[paint] ?? 0) + share;
    });
    const lines = Object.entries(shares).map(
      ([paint, share]) => `${PAINTS[paint]}: ${share < 0.03 ? "under 3" : `about ${Math.round(100 * share)}`}%`,
    );
    return lines.length === 0 ? [] : [`A bin of ${duration(process.length / process.binCount)}`, ...lines];
  }

  /** @param {number} from @param {number} to */
  show(from, to) {
    const { process, view } = this;
    const length = Math.min(process.length, Math.max(SHORTEST_VIEW, to - from));
    view.from = Math.max(0, Math.min((from + to - length) / 2, process.length - length));
    view.to = Math.min(process.length, view.from + length);
    this.plot.setScale("x", { min: process.origin + view.from, max: process.origin + view.to });
    this.plot.redraw(false);
    Object.assign(find("#timeline").dataset, { from: process.origin + view.from, to: process.origin + view.to });
    listEvents(process, view, (mark) => this.visit(mark));
    listIdle(process, view);
    this.onTypicalStep = false;
    this.drawOverview();
    hideTip(); // It describes what was under the pointer before.
    this.moved();
  }

  drawOverview() {
    const { process, view } = this;
    /** @param {string} className @param {number} from @param {number} to */
    const stretch = (className, from, to) => {
      const element = make("span", className);
      element.style.left = `${(100 * from) / process.length}%`;
      element.style.width = `${(100 * (to - from)) / process.length}%`;
      return element;
    };
    const exact = process.binCount === 0 ? [] : process.complete.map(([from, to]) => stretch("exact", from, to));
    const part = view.to - view.from;
    find("#extent").textContent = part < process.length ? `${duration(part)} of ${duration(process.length)}` : "";
    find("#overview").style.marginInline = `${this.gutter}px 24px`;
    find("#overview").replaceChildren(stretch("view", view.from, view.to), ...exact);
  }

  showAll() {
    this.mark(null);
    this.show(0, this.process.length);
  }

  /** @param {number} from @param {number} to @param {number} margin A share of the length, on each side. */
  showWithMargin(from, to, margin) {
    this.show(from - margin * (to - from), to + margin * (to - from));
  }

  zoomToSelection() {
    const { left, width } = this.plot.select;
    if (width > 0) this.show(this.timeAt(left), this.timeAt(left + width));
    this.plot.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
  }

  /** @param {number} factor Below 1 zooms in. @param {number} fixed The time that stays where it is. */
  zoomAt(factor, fixed) {
    this.show(fixed + (this.view.from - fixed) * factor, fixed + (this.view.to - fixed) * factor);
  }

  /** Zooms on the outlined event if that is in view, and otherwise on the middle. @param {number} factor */
  zoom(factor) {
    const { from, to, current } = this.view;
    const inView = current && current.end >= from && current.start <= to;
    const middle = inView ? (Math.max(from, current.start) + Math.min(to, current.end)) / 2 : (from + to) / 2;
    this.show(middle - ((to - from) * factor) / 2, middle + ((to - from) * factor) / 2);
  }

  /** @param {number} views */
  move(views) {
    const by = views * (this.view.to - this.view.from);
    this.show(this.view.from + by, this.view.to + by);
  }

  /** @param {number} picked The bits of the findings that stand out. */
  pick(picked) {
    this.view.picked = picked;
    this.mark(null);
    const spans = this.process.findings.filter((_, at) => picked & (1 << at)).map((own) => own.span);
    if (spans.length > 0) {
      this.showWithMargin(Math.min(...spans.map((span) => span[0])), Math.max(...spans.map((span) => span[1])), 0.06);
    } else if (this.onTypicalStep) {
      this.showTypicalStep();
    } else {
      this.show(this.view.from, this.view.to);
    }
  }

  candidates() {
    return this.process.events.filter((mark) => !isContext(mark) && belongs(mark.track, this.view.picked));
  }

  /** Marks an event, and keeps the zoom if that shows it well. @param {Mark} mark */
  visit(mark) {
    const { from, to } = this.view;
    const share = (mark.end - mark.start) / (to - from);
    this.mark(mark);
    if ((share < 0.004 && mark.end > mark.start) || share > 0.9) {
      this.showWithMargin(mark.start, mark.end, 2);
    } else {
      this.move(mark.start >= from && mark.end <= to ? 0 : (mark.start + mark.end - from - to) / 2 / (to - from));
    }
  }

  /** @param {1 | -1} way */
  step(way) {
    const { from, to, current } = this.view;
    const marks = this.candidates();
    const at = current && current.end >= from && current.start <= to ? marks.indexOf(current) : -1;
    const nearest = way > 0 ? marks.find((mark) => mark.start >= from) : marks.findLast((mark) => mark.start <= to);
    const next = at >= 0 ? marks[at + way] : nearest;
    if (next) this.visit(next);
  }

  /** A few events from the middle of those in view, in a stretch that has them all. */
  closeUp() {
    const all = this.candidates();
    const exact = all.filter((mark) => isComplete(this.process, mark.start, mark.end));
    const inView = exact.filter((mark) => mark.end >= this.view.from && mark.start <= this.view.to);
    const marks = [inView, exact, all].find((some) => some.length > 0);
    if (!marks) return;
    const few = this.view.picked === 0 ? 100 : 12; // Others lie between those of a finding.
    const [first, ...next] = marks.slice(Math.max(0, (marks.length - few) >> 1)).slice(0, few);
    const ends = next.filter((mark) => isComplete(this.process, first.start, mark.end)).map((mark) => mark.end);
    this.showWithMargin(first.start, Math.max(first.end, ...ends), 0.03);
  }
}
