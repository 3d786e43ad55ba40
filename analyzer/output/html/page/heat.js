// The heat map of unified memory. A cell's colour says who wanted the pages, and its strength how often.
import { axis, chart, find, fixedScale, make, swatch, tableRow, themed } from "./dom.js";
import { bytes, count, duration, instant } from "./format.js";

/** @import {Heat, Process} from "./data.js" */

const ADDRESSES_LISTED = 12;
const LONG_GAP = 16; // Rows or columns.
const MAPS = {
  faults: { layers: ["gpuFaults", "cpuFaults"], names: ["GPU faults", "CPU faults"], write: count },
  moves: { layers: ["toGpu", "toHost"], names: ["To GPU", "To host"], write: bytes },
};
const LAYER_PAINTS = ["kernel", "fault"]; // Not the orange of pageable copies, which cause none of this.

/** @param {Heat} heat @param {string} layer */
function cellsOf(heat, layer) {
  const cells = new Float64Array(heat.rows.length * heat.columns.length);
  const numbers = heat.layers[layer];
  for (let at = 0, cell = 0; at < numbers.length; at += 2) {
    cell += numbers[at];
    cells[cell] = numbers[at + 1];
  }
  return cells;
}

/** @param {Float64Array} cells */
const mostOf = (cells) => cells.reduce((most, value) => Math.max(most, value), 0);

/** @param {Heat} heat @param {Record<string, Float64Array>} cells */
function listAddresses(heat, cells) {
  const layers = [...MAPS.faults.layers, ...MAPS.moves.layers];
  const rows = heat.rows.map((address, row) => {
    const sums = layers.map((layer) =>
      cells[layer]
        .subarray(row * heat.columns.length, (row + 1) * heat.columns.length)
        .reduce((sum, value) => sum + value, 0),
    );
    return { address, sums };
  });
  rows.sort((a, b) => b.sums[0] + b.sums[1] - a.sums[0] - a.sums[1] || b.sums[2] + b.sums[3] - a.sums[2] - a.sums[3]);
  // A layer with nothing at all may not have been recorded, so it shows no zeros.
  /** @param {number} sum @param {number} at */
  const write = (sum, at) => (heat.layers[layers[at]].length === 0 ? "–" : at < 2 ? count(sum) : bytes(sum));
  find("#addresses tbody").replaceChildren(
    ...rows.slice(0, ADDRESSES_LISTED).map(({ address, sums }) => tableRow([address], sums.map(write))),
  );
}

/**
 * @param {Process} process @param {() => number} picked @param {(from: number, to: number) => void} showTime
 * @returns {uPlot | null}
 */
export function heatChart(process, picked, showTime) {
  const { heat } = process;
  find("#unified").hidden = !heat;
  if (!heat) return null;
  const cells = Object.fromEntries(Object.keys(heat.layers).map((layer) => [layer, cellsOf(heat, layer)]));
  /** @param {typeof MAPS.faults} which */
  const holdsAny = (which) => which.layers.some((layer) => heat.layers[layer].length > 0);
  let map = holdsAny(MAPS.faults) ? MAPS.faults : MAPS.moves;
  const rows = heat.rows.length;
  const { columns } = heat;
  const each = columns[0][1] - columns[0][0];
  listAddresses(heat, cells);
  find("#heat-note").textContent =
    `A row is ${bytes(heat.rowBytes)} and a column ${duration(each)}. Addresses and times at which nothing happened ` +
    "are left out, and a line marks each long gap. A click shows that time in the timeline." +
    (holdsAny(MAPS.faults) ? "" : " It shows migrations, as the capture has no records of faults: see “Not seen”.");

  /** @param {CanvasRenderingContext2D} pen @param {uPlot} _plot @param {number} width @param {number} height */
  const draw = (pen, _plot, width, height) => {
    /** @param {number} row */
    const y = (row) => Math.round(height * (1 - row / rows));
    /** @param {number} column */
    const x = (column) => Math.round((width * column) / heat.columns.length);
    pen.fillStyle = themed("sunken");
    pen.fillRect(0, 0, width, height);
    pen.fillStyle = themed("muted");
    pen.globalAlpha = 0.2;
    for (let row = 1; row < rows; row++) {
      const gap = Number(BigInt(heat.rows[row]) - BigInt(heat.rows[row - 1]));
      if (gap > LONG_GAP * heat.rowBytes) pen.fillRect(0, y(row), width, 1);
    }
    for (let column = 1; column < columns.length; column++) {
      if (columns[column][0] - columns[column - 1][0] > LONG_GAP * each) pen.fillRect(x(column), 0, 1, height);
    }
    map.layers.forEach((layer, at) => {
      const most = mostOf(cells[layer]);
      const other = cells[map.layers[1 - at]];
      pen.fillStyle = themed(LAYER_PAINTS[at]);
      cells[layer].forEach((value, cell) => {
        if (value === 0) return;
        const [row, column] = [Math.floor(cell / heat.columns.length), cell % heat.columns.length];
        const [low, high] = other[cell] > 0 ? [row + at / 2, row + at / 2 + 0.5] : [row, row + 1]; // Both: half each.
        pen.globalAlpha = 0.4 + 0.6 * Math.sqrt(value / most);
        pen.fillRect(x(column), y(high), Math.max(1, x(column + 1) - x(column)), Math.max(1, y(low) - y(high)));
      });
    });
    pen.globalAlpha = 1;
    pen.strokeStyle = themed("text");
    pen.lineWidth = 1.5;
    process.findings.forEach((own, at) => {
      if (!own.rows || !(picked() & (1 << at))) return;
      const left = x(columns.filter(([, end]) => end <= own.span[0]).length);
      const right = x(columns.filter(([start]) => start <= own.span[1]).length);
      pen.strokeRect(left, y(own.rows[1]), right - left, y(own.rows[0]) - y(own.rows[1]));
    });
  };

  /** @param {number} x */
  const columnAt = (x) => Math.max(0, Math.min(columns.length - 1, Math.floor(plot.posToVal(x, "x"))));
  /** @param {number} column */
  const timeOf = (column) => instant(process.origin + columns[column][0], Math.max(each, process.length / 1e6));
  /** @type {uPlot} */
  const plot = chart(
    find("#heat"),
    {
      height: 200,
      padding: [8, 24, 0, 0],
      scales: { x: fixedScale(0, columns.length), y: fixedScale(0, rows) },
      axes: [
        axis({
          space: 100,
          incrs: [1, 2, 4, 8, 16, 24, 32, 48, 64, 96, 192],
          grid: { show: false },
          values: (_plot, splits) => splits.map((column) => (column < columns.length ? timeOf(column) : "")),
        }),
        axis({
          size: 112,
          space: 28,
          font: `11px ${themed("mono")}`,
          incrs: [1, 2, 4, 8, 16, 32],
          grid: { show: false },
          values: (_plot, splits) => splits.map((row) => heat.rows[row] ?? ""),
        }),
      ],
    },
    draw,
    (x, y) => {
      const row = Math.floor(plot.posToVal(y, "y"));
      const values = map.layers.map((layer) => cells[layer][row * heat.columns.length + columnAt(x)] ?? 0);
      if (values.every((value) => value === 0)) return [];
      return [
        `${heat.rows[row]} at ${timeOf(columnAt(x))}`,
        ...values.map((value, at) => (value > 0 ? `${map.names[at]}: ${map.write(value)}` : "")),
      ];
    },
  );
  plot.over.addEventListener("click", ({ offsetX }) => showTime(...columns[columnAt(offsetX)]));

  const showControls = () => {
    for (const [name, which] of Object.entries(MAPS)) {
      const button = find(`#heat-${name}`);
      button.toggleAttribute("disabled", !holdsAny(which));
      button.ariaPressed = String(which === map);
      button.onclick = () => {
        map = which;
        showControls();
        plot.redraw(false);
      };
    }
    const entries = map.layers.flatMap((layer, at) => {
      const most = mostOf(cells[layer]);
      return most > 0
        ? make("li", "", swatch(LAYER_PAINTS[at], "ramp"), `${map.names[at]}, up to ${map.write(most)} a cell`)
        : [];
    });
    find("#heat-legend").replaceChildren(...entries);
  };
  showControls();
  return plot;
}
