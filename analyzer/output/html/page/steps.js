// The time of each step over the run. A click shows that step in the timeline.
import { axis, chart, find, fixedScale, themed } from "./dom.js";
import { count, counted, duration, rounded } from "./format.js";

/** @import {Loop, Process, Span} from "./data.js" */
/** @import {Timeline} from "./timeline.js" */

const TALLEST = 3; // In median steps. One very slow step must not flatten the others.

/** When each bar's steps ran. Their times leave out the pauses. @param {Loop} loop @param {Span[]} pauses */
function spansOf(loop, pauses) {
  let now = loop.span[0];
  return loop.times.map((time, bar) => {
    const start = now;
    now += time * Math.min(loop.stepsInEach, loop.steps - bar * loop.stepsInEach);
    for (const [from, to] of pauses) {
      if (to > start && from < now) now += to - Math.max(from, start);
    }
    return /** @type {Span} */ ([start, now]);
  });
}

export class Steps {
  /** @param {Process} process @param {Loop} loop @param {Timeline} timeline */
  constructor(process, loop, timeline) {
    this.loop = loop;
    this.timeline = timeline;
    this.spans = spansOf(loop, process.pauses);
    const { times, stepsInEach } = loop;
    const longest = Math.max(...times);
    const top = Math.max(
      1,
      Math.min(longest, TALLEST * Math.max(loop.median, times.toSorted((a, b) => a - b)[times.length >> 1])),
    );
    const parent = find("#steps");
    parent.ariaLabel = `Step times, from ${duration(Math.min(...times))} to ${duration(longest)}`;
    find("#steps-note").textContent =
      `${counted(loop.steps, "step")}, with a median of ${duration(loop.median)} (dashed).` +
      (stepsInEach > 1 ? ` A bar is the mean of ${count(stepsInEach)}.` : "") +
      (longest > top ? ` Bars are cut at ${duration(top)}, and the longest is ${duration(longest)}.` : "");
    /** @type {uPlot} */
    this.plot = chart(
      parent,
      {
        height: 80,
        padding: [6, 24, 0, 0],
        scales: { x: fixedScale(0.5, times.length * stepsInEach + 0.5), y: fixedScale(0, top) },
        axes: [
          axis({
            space: 60,
            size: 20,
            gap: 2,
            incrs: Array.from({ length: 36 }, (_, at) => [1, 2, 5][at % 3] * 10 ** Math.floor(at / 3)),
            grid: { show: false },
            values: (_plot, splits) => splits.map(count),
          }),
          axis({
            size: timeline.gutter,
            splits: () => [0, top],
            values: (_plot, splits) => splits.map((time) => (time > 0 ? rounded(duration(time)) : "0")),
          }),
        ],
      },
      (pen, _plot, width, height) => this.draw(pen, top, width, height),
      (x) => this.describe(this.barAt(x)),
    );
    this.plot.over.addEventListener("click", ({ offsetX }) => timeline.showStep(this.spans[this.barAt(offsetX)]));
  }

  /** @param {CanvasRenderingContext2D} pen @param {number} top @param {number} width @param {number} height */
  draw(pen, top, width, height) {
    const { from, to } = this.timeline.view;
    const each = width / this.spans.length;
    this.spans.forEach(([start, end], bar) => {
      const shared = Math.min(to, end) - Math.max(from, start);
      const tall = Math.max(1, height * Math.min(1, this.loop.times[bar] / top));
      pen.fillStyle = themed(shared >= Math.min(end - start, to - from) / 2 ? "accent" : "range");
      pen.fillRect(bar * each, height - tall, each > 4 ? each - 1 : each, tall);
    });
    pen.strokeStyle = themed("text");
    pen.lineWidth = 1;
    pen.setLineDash([3, 3]);
    const median = Math.round(height * (1 - this.loop.median / top)) + 0.5;
    pen.beginPath();
    pen.moveTo(0, median);
    pen.lineTo(width, median);
    pen.stroke();
  }

  /** @param {number} x */
  barAt(x) {
    const bars = this.spans.length;
    return Math.max(0, Math.min(bars - 1, Math.floor((x / this.plot.over.clientWidth) * bars)));
  }

  /** @param {number} bar */
  describe(bar) {
    const { stepsInEach, steps, times } = this.loop;
    const [first, last] = [bar * stepsInEach + 1, Math.min(steps, (bar + 1) * stepsInEach)];
    return first === last
      ? [`Step ${count(first)}`, duration(times[bar])]
      : [`Steps ${count(first)} to ${count(last)}`, `${duration(times[bar])} on average`];
  }

  /** Shows the step before or after the one in the middle of the view. @param {1 | -1} way */
  move(way) {
    const { from, to } = this.timeline.view;
    const middle = (from + to) / 2;
    const bar =
      way > 0
        ? this.spans.findIndex(([start]) => start > middle)
        : this.spans.findLastIndex(([, end]) => end <= middle);
    if (bar < 0) return;
    this.timeline.showStep(this.spans[bar]);
    find("#current").textContent = this.describe(bar).join(": ");
  }
}
