// Ties the findings to the charts.
import { bandwidthChart } from "./bandwidth.js";
import { bitsOf, unpack } from "./data.js";
import { find, make } from "./dom.js";
import { countEvents } from "./events.js";
import { count } from "./format.js";
import { heatChart } from "./heat.js";
import { Steps } from "./steps.js";
import { Timeline } from "./timeline.js";

/** @import {Packed} from "./data.js" */

class Charts {
  /** @param {Packed[]} processes */
  constructor(processes) {
    this.processes = processes;
    this.card = -1;
    this.chooser = /** @type {HTMLSelectElement} */ (find("#process"));
    /** @type {uPlot[]} */
    this.plots = [];
    /** @type {Steps | null} */
    this.steps = null;
    this.timeline = this.open(0);
    this.offerProcesses();
    this.offerCards();
    this.offerControls();
    this.pick(-1);
  }

  /** @param {number} index */
  open(index) {
    for (const plot of this.plots) plot.destroy();
    const process = unpack(this.processes[index]);
    this.steps = null;
    const timeline = new Timeline(process, () => this.steps?.plot.redraw(false));
    const { loop } = process;
    find("#typical").hidden = !loop;
    find("#run-steps").hidden = !loop || loop.steps < 2;
    if (loop && loop.steps > 1) this.steps = new Steps(process, loop, timeline);
    const picked = () => timeline.view.picked;
    const heat = heatChart(process, picked, (from, to) => {
      timeline.show(from, to);
      find("#timeline").focus();
    });
    const plots = [timeline.plot, this.steps?.plot ?? null, bandwidthChart(process, picked), heat];
    this.plots = plots.filter((plot) => plot !== null);
    return timeline;
  }

  offerProcesses() {
    const { chooser, processes } = this;
    const total = Number(find("#data").dataset.processes);
    chooser.hidden = total < 2;
    chooser.append(...processes.map((process) => new Option(process.name)));
    chooser.addEventListener("change", () => {
      const before = this.timeline;
      this.timeline = this.open(chooser.selectedIndex);
      this.pick(this.card);
      this.timeline.showLike(before);
    });
    if (processes.length === total) return;
    const words = `This page has the events of ${count(processes.length)} of the ${count(total)} processes.`;
    find("#run .card").append(make("p", "note", words));
  }

  /** @param {Packed} process @param {number} card */
  static eventsOf(process, card) {
    return process.findings.reduce((sum, own) => sum + (own.card === card ? own.count : 0), 0);
  }

  cards() {
    return [.../** @type {NodeListOf<HTMLElement>} */ (document.querySelectorAll("[data-card]"))];
  }

  offerCards() {
    for (const element of this.cards()) {
      const card = Number(element.dataset.card);
      const home = () => this.processes.findIndex((process) => Charts.eventsOf(process, card) > 0);
      if (home() < 0) {
        element.append(make("p", "note", "None of its events are in this page."));
        continue;
      }
      const button = make("button", "show", "Show events");
      (element.querySelector("h3") ?? element).append(button);
      element.classList.add("pickable");
      element.addEventListener("click", ({ target }) => {
        const reads = target instanceof Element && target.closest("summary, pre, .scroll");
        if (target !== button && (reads || String(getSelection()) !== "")) return;
        if (Charts.eventsOf(this.timeline.process, card) === 0) {
          this.chooser.selectedIndex = home();
          this.timeline = this.open(home());
          this.card = -1;
        }
        this.pick(target === button && this.card === card ? -1 : card);
        if (this.card >= 0) this.reveal();
      });
    }
  }

  // The keys then act on the timeline, and Escape leads back. If not all fits, what scrolls last stays in view.
  reveal() {
    const timeline = find("#timeline");
    timeline.focus({ preventScroll: true });
    if (!find("#heat-outline").hidden) find("#heat-legend").scrollIntoView({ block: "nearest" });
    find("#showing").scrollIntoView({ block: "nearest" });
    timeline.scrollIntoView({ block: "nearest" });
  }

  /** @param {number} card -1 for none. */
  pick(card) {
    this.card = card;
    const { process } = this.timeline;
    const own = process.findings.filter((finding) => card >= 0 && finding.card === card);
    const hasRows = own.some((finding) => finding.rows);
    let words = "All events";
    for (const element of this.cards()) {
      const picked = Number(element.dataset.card) === card;
      element.classList.toggle("picked", picked);
      element.querySelector(".show")?.setAttribute("aria-pressed", String(picked));
      if (!picked) continue;
      const rule = element.querySelector(".rule");
      const name = rule ? `${card + 1}. ${rule.textContent}` : "Not worth fixing";
      words = countEvents(own) ? `${name}: ${countEvents(own)}` : `All events. This process does not have ${name}.`;
      if (hasRows) words += ", in its worst address range";
    }
    find("#showing").textContent = words;
    find("#heat-outline").hidden = !hasRows || !process.heat;
    this.timeline.pick(bitsOf(process, card));
    this.redraw();
  }

  dropFinding() {
    const button = document.querySelector(".picked .show");
    this.pick(-1);
    if (button instanceof HTMLElement) button.focus();
  }

  offerControls() {
    /** @type {[string, string[], () => void][]} A button, its keys, and what they do. */
    const controls = [
      ["#zoom-in", ["+", "=", "w"], () => this.timeline.zoom(0.5)],
      ["#zoom-out", ["-", "s"], () => this.timeline.zoom(2)],
      ["#zoom-all", ["0"], () => this.timeline.showAll()],
      ["#typical", ["t"], () => this.timeline.showTypicalStep()],
      ["", ["]"], () => this.steps?.move(1)],
      ["", ["["], () => this.steps?.move(-1)],
      ["#close-up", ["c"], () => this.timeline.closeUp()],
      ["#next", ["n"], () => this.timeline.step(1)],
      ["#previous", ["p"], () => this.timeline.step(-1)],
      ["", ["arrowleft", "a"], () => this.timeline.move(-0.25)],
      ["", ["arrowright", "d"], () => this.timeline.move(0.25)],
      ["", ["escape"], () => this.dropFinding()],
    ];
    for (const [button, , act] of controls) {
      if (button) find(button).addEventListener("click", act);
    }
    /** @param {KeyboardEvent} press */
    const obey = (press) => {
      if (press.ctrlKey || press.metaKey || press.altKey || press.target === this.chooser) return;
      const control = controls.find(([, keys]) => keys.includes(press.key.toLowerCase()));
      if (!control) return;
      press.preventDefault();
      control[2]();
    };
    for (const section of ["#run", "#listing"]) find(section).addEventListener("keydown", obey);
  }

  // A batch draws at once. Firefox prints without waiting for uPlot's usual microtask.
  redraw() {
    for (const plot of this.plots) plot.batch(() => plot.redraw(false));
  }
}

/** Follows the system, and lets a button or a printer overrule it. @param {() => void} changed */
function offerThemes(changed) {
  const button = find("#theme");
  const system = matchMedia("(prefers-color-scheme: dark)");
  /** @param {boolean} dark */
  const use = (dark) => {
    document.documentElement.dataset.theme = dark ? "dark" : "light";
    button.textContent = dark ? "Light theme" : "Dark theme";
    changed();
  };
  button.hidden = false;
  button.addEventListener("click", () => use(document.documentElement.dataset.theme !== "dark"));
  system.addEventListener("change", () => use(system.matches));
  use(system.matches);

  // Paper is white, and cannot unfold anything.
  addEventListener("beforeprint", () => {
    const wasDark = document.documentElement.dataset.theme === "dark";
    const folded = [...document.querySelectorAll("details")].filter((details) => !details.open);
    for (const details of folded) details.open = true;
    use(false);
    const restore = () => {
      for (const details of folded) details.open = false;
      use(wasDark);
    };
    addEventListener("afterprint", restore, { once: true });
  });
}

/** @type {Charts | null} */
let charts = null;
offerThemes(() => charts?.redraw());
/** @type {Packed[]} */
const sketches = JSON.parse(find("#data").textContent ?? "[]");
if (sketches.length > 0) charts = new Charts(sketches);
// By the frame after the first, the charts are on the screen.
requestAnimationFrame(() => setTimeout(() => performance.mark("drawn")));
