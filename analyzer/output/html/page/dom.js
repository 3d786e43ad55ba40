// What the charts share. Text from a capture only ever becomes a text node or is drawn on a canvas.
import uPlot from "uplot";
import { instant } from "./format.js";

/** @param {string} selector @returns {HTMLElement} */
export function find(selector) {
  const found = document.querySelector(selector);
  if (!(found instanceof HTMLElement)) throw new Error(`The page has no ${selector}.`);
  return found;
}

/** @param {string} tag @param {string} className @param {(Node | string)[]} children */
export function make(tag, className, ...children) {
  const element = document.createElement(tag);
  if (className) element.className = className;
  element.append(...children);
  return element;
}

/** @param {(Node | string)[]} words @param {string[]} figures */
export function tableRow(words, figures) {
  return make(
    "tr",
    "",
    ...words.map((cell) => make("td", "", cell)),
    ...figures.map((cell) => make("td", "figure", cell)),
  );
}

/** @param {string} paint */
export function swatch(paint, shape = "") {
  const element = make("span", `swatch ${shape}`);
  element.style.setProperty("--paint", `var(--${paint})`);
  return element;
}

/** @type {Map<string, string>} */
const themeValues = new Map();

/** A variable of the style sheet, for a canvas. @param {string} name */
export function themed(name) {
  const key = `${document.documentElement.dataset.theme} ${name}`;
  const value = themeValues.get(key) ?? getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
  themeValues.set(key, value);
  return value;
}

export function hideTip() {
  find("#tip").hidden = true;
}

/** @param {MouseEvent} pointer @param {string[]} lines None hides it. */
export function showTip(pointer, lines) {
  const tip = find("#tip");
  tip.hidden = lines.length === 0;
  tip.replaceChildren(...lines.filter(Boolean).map((line) => make("div", "", line)));
  const above = pointer.clientY + 18 + tip.offsetHeight > innerHeight;
  tip.style.left = "0";
  tip.style.left = `${Math.max(4, Math.min(pointer.clientX + 14, innerWidth - tip.offsetWidth - 20))}px`;
  tip.style.top = `${pointer.clientY + (above ? -10 - tip.offsetHeight : 18)}px`;
}

/** @param {uPlot.Axis} own @returns {uPlot.Axis} */
export function axis(own) {
  return {
    font: `11px ${themed("sans")}`,
    stroke: () => themed("muted"),
    grid: { stroke: () => themed("line"), width: 1 },
    ticks: { show: false },
    size: 24,
    ...own,
  };
}

/** For a scale of nanoseconds on the capture's clock. */
export function timeAxis() {
  return axis({
    space: 96,
    incrs: Array.from({ length: 54 }, (_, at) => [1, 2, 5][at % 3] * 10 ** Math.floor(at / 3)),
    values: (_plot, splits, _axis, _space, step) => {
      const largest = Math.max(...splits.map(Math.abs));
      return splits.map((split) => instant(split, step, largest));
    },
  });
}

/**
 * uPlot keeps the scales, the axes and the selection. `draw` fills the plot, in CSS pixels from its corner.
 * @param {HTMLElement} parent
 * @param {Omit<uPlot.Options, "width" | "series">} options
 * @param {(pen: CanvasRenderingContext2D, plot: uPlot, width: number, height: number) => void} draw
 * @param {(x: number, y: number) => string[]} describe What is at a point, for the tip.
 */
export function chart(parent, options, draw, describe) {
  /** @param {uPlot} plot */
  const drawInPlot = (plot) => {
    const { ctx, bbox } = plot;
    const ratio = uPlot.pxRatio;
    ctx.save();
    ctx.setTransform(ratio, 0, 0, ratio, bbox.left, bbox.top);
    ctx.font = `11px ${themed("sans")}`;
    ctx.textAlign = "left";
    ctx.textBaseline = "middle";
    draw(ctx, plot, bbox.width / ratio, bbox.height / ratio);
    ctx.restore();
  };
  const plot = new uPlot(
    {
      width: parent.clientWidth,
      series: [{}, { show: false }],
      legend: { show: false },
      cursor: { x: false, y: false, drag: { x: false }, bind: { dblclick: () => null } },
      ...options,
      hooks: { ...options.hooks, draw: [drawInPlot] },
    },
    [
      [0, 1],
      [0, 0],
    ],
    parent,
  );
  plot.over.addEventListener("mousemove", (pointer) => showTip(pointer, describe(pointer.offsetX, pointer.offsetY)));
  plot.over.addEventListener("mouseleave", hideTip);
  const observer = new ResizeObserver(() => {
    if (parent.clientWidth > 0 && parent.clientWidth !== plot.width)
      plot.setSize({ width: parent.clientWidth, height: plot.height });
  });
  observer.observe(parent);
  plot.hooks.destroy = [() => observer.disconnect()];
  return plot;
}

/** @param {number} low @param {number} high @returns {uPlot.Scale} */
export const fixedScale = (low, high) => ({ time: false, auto: false, min: low, max: high, range: [low, high] });
