// Bandwidth against copy size, beside the link's limit.
import { belongs } from "./data.js";
import { axis, chart, find, fixedScale, make, swatch, tableRow, themed } from "./dom.js";
import { bytes, count, counted, rate, rounded } from "./format.js";

/** @import {Process, Sizes} from "./data.js" */

/** @type {Record<string, string>} */
const MEMORY = {
  pageable: "Pageable",
  pinned: "Pinned",
  managed: "Unified",
  device: "Device",
  unknown: "Unknown memory",
};

/** @param {Sizes} like */
const seriesOf = (like) => `${MEMORY[like.paint]}, to ${like.toGpu ? "GPU" : "host"}`;

/** @param {CanvasRenderingContext2D} pen @param {uPlot} plot @param {Process["bandwidth"]["limits"]} limits @param {number} width */
function drawLimits(pen, plot, limits, width) {
  pen.strokeStyle = pen.fillStyle = themed("text");
  pen.lineWidth = 1;
  limits
    .toSorted((a, b) => b.rate - a.rate)
    .forEach((limit, at) => {
      const y = Math.round(plot.valToPos(limit.rate, "y")) + 0.5;
      pen.setLineDash(at === 0 ? [6, 4] : [2, 3]);
      pen.beginPath();
      pen.moveTo(0, y);
      pen.lineTo(width, y);
      pen.stroke();
      pen.fillText(`${limit.label}: ${rate(limit.rate)}`, 6, y + (at === 0 ? -9 : 11));
    });
  pen.setLineDash([]);
}

/** @param {Process} process @param {() => number} picked @returns {uPlot | null} */
export function bandwidthChart(process, picked) {
  const { sizes, limits } = process.bandwidth;
  find("#link").hidden = sizes.length === 0;
  if (sizes.length === 0) return null;

  const series = new Map(sizes.map((like) => [seriesOf(like), like]));
  find("#bandwidth-legend").replaceChildren(
    ...[...series].map(([name, like]) => make("li", "", swatch(like.paint, like.toGpu ? "dot" : "ring"), name)),
  );
  find("#bandwidth-note").textContent =
    "Bytes over the GPU's time for each copy between host and GPU. A dot stands for copies of about one size, and " +
    "grows with their number. Its line runs from the slowest to the fastest." +
    (limits.length === 0 ? " The capture does not name the link, so its limit is not drawn." : "");
  find("#sizes tbody").replaceChildren(
    ...sizes.map((like) =>
      tableRow(
        [seriesOf(like)],
        [bytes(like.size), count(like.copies), ...[like.rate, like.slowest, like.fastest].map(rate)],
      ),
    ),
  );

  const powers = sizes.map((like) => Math.log2(like.size));
  const [smallest, largest] = [
    Math.min(10, Math.floor(Math.min(...powers))),
    Math.max(24, Math.ceil(Math.max(...powers))),
  ];
  const top = 1.14 * Math.max(1, ...sizes.map((like) => like.rate), ...limits.map((limit) => limit.rate));
  /** @param {uPlot} plot @param {Sizes} like */
  const pointOf = (plot, like) => [plot.valToPos(Math.log2(like.size), "x"), plot.valToPos(like.rate, "y")];

  /** @type {uPlot} */
  const plot = chart(
    find("#bandwidth"),
    {
      height: 250,
      padding: [8, 24, 0, 0],
      scales: { x: fixedScale(smallest - 1, largest + 1), y: fixedScale(0, top) },
      axes: [
        figureAxis({ incrs: [1, 2, 5, 10], space: 60 }, (power) => bytes(2 ** power)),
        figureAxis({ size: 72, space: 40 }, rate),
      ],
    },
    (pen, drawn, width) => {
      drawLimits(pen, drawn, limits, width);
      for (const like of sizes) {
        const [x, y] = pointOf(drawn, like);
        const fastest = Math.max(0, drawn.valToPos(like.fastest, "y"));
        const strength = belongs(like, picked()) ? 1 : 0.25;
        pen.strokeStyle = pen.fillStyle = themed(like.paint);
        pen.globalAlpha = 0.45 * strength;
        pen.fillRect(x - 1, fastest, 2, drawn.valToPos(like.slowest, "y") - fastest);
        pen.globalAlpha = strength;
        pen.lineWidth = 2;
        pen.beginPath();
        pen.arc(x, y, 3 + Math.log10(like.copies) * 1.2, 0, 2 * Math.PI);
        if (!like.toGpu) pen.fillStyle = themed("card");
        pen.fill();
        pen.stroke();
      }
    },
    (x, y) => {
      const distances = sizes.map((like) => pointOf(plot, like)).map((point) => Math.hypot(point[0] - x, point[1] - y));
      const like = sizes[distances.indexOf(Math.min(16, ...distances))];
      if (!like) return [];
      return [
        seriesOf(like),
        `${counted(like.copies, "copy", "copies")} of about ${bytes(like.size)}`,
        `${rate(like.rate)} (${rate(like.slowest)} to ${rate(like.fastest)})`,
      ];
    },
  );
  return plot;
}

/** @param {uPlot.Axis} own @param {(value: number) => string} write */
function figureAxis(own, write) {
  return axis({ ...own, values: (_plot, splits) => splits.map((split) => (split < 0 ? "" : rounded(write(split)))) });
}
