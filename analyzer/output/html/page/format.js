// Numbers as the rest of memtoll writes them.

/** @param {number} value @param {number} step @param {string[]} units */
function scaled(value, step, units) {
  let rest = value;
  let unit = 0;
  for (; Math.abs(rest) >= step - 0.5 && unit + 1 < units.length; unit++) rest /= step;
  const size = Math.abs(rest);
  return `${rest.toFixed(unit === 0 || size >= 99.95 ? 0 : size >= 9.995 ? 1 : 2)} ${units[unit]}`;
}

const TIME_UNITS = ["ns", "us", "ms", "s"];

/** @param {number} ns */
export const duration = (ns) => scaled(ns, 1000, TIME_UNITS);
/** @param {number} size */
export const bytes = (size) => scaled(size, 1024, ["B", "KiB", "MiB", "GiB", "TiB", "PiB"]);
/** @param {number} bytesASecond */
export const rate = (bytesASecond) => scaled(bytesASecond, 1000, ["B/s", "kB/s", "MB/s", "GB/s", "TB/s"]);
/** @param {number} number */
export const count = (number) => number.toLocaleString("en-US");
/** @param {number} number @param {string} one */
export const counted = (number, one, many = `${one}s`) => `${count(number)} ${number === 1 ? one : many}`;
/** "2.00 MiB" as "2 MiB", for an axis. @param {string} text */
export const rounded = (text) => text.replace(/\.0+ /, " ");

/**
 * A point in time, with enough digits to tell it from one `step` away.
 * @param {number} ns @param {number} step @param {number} largest Chooses the unit.
 */
export function instant(ns, step, largest = Math.abs(ns)) {
  const unit = Math.min(3, Math.floor(Math.log10(Math.max(1, largest)) / 3));
  const decimals = Math.max(0, 3 * unit - Math.floor(Math.log10(Math.max(1, step))));
  return `${(ns / 1000 ** unit).toFixed(decimals)} ${TIME_UNITS[unit]}`;
}
