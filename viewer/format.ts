// Figures as people read them.

import type { Cell } from "./answers";

export const count = (number: number): string => number.toLocaleString("en-US");
export const briefCount = (number: number): string =>
  number.toLocaleString("en-US", { notation: "compact", maximumSignificantDigits: 3 });
export const percent = (number: number): string => `${number.toFixed(1)}%`;

export function bytes(amount: number): string {
  const units = ["B", "KB", "MB", "GB", "TB"];
  let unit = 0;
  for (; Math.abs(amount) >= 999.95 && unit + 1 < units.length; unit++) amount /= 1000;
  return `${amount.toFixed(unit ? 1 : 0)}${units[unit]}`;
}

/** In the unit that suits `largest`, so that a column has one unit. */
export function seconds(time: number, largest = Math.abs(time)): string {
  if (largest >= 0.1 || !largest) return `${time.toFixed(3).replace(/^-(?=[0.]*$)/, "")}s`;
  return largest >= 1e-4 ? `${(time * 1e3).toFixed(3)}ms` : `${(time * 1e6).toFixed(3)}µs`;
}

/** One length of time, to three digits. */
export function duration(time: number): string {
  const units = [
    [1, "s"],
    [1e-3, "ms"],
    [1e-6, "µs"],
  ] as const;
  const [size, unit] = units.find(([least]) => time >= least) ?? [1e-9, "ns"];
  const amount = time / size;
  return `${amount.toFixed(unit === "ns" || amount >= 99.95 ? 0 : amount < 9.995 ? 2 : 1)}${unit}`;
}

/** A moment, with the digits that tell it from one `step` away. */
export function moment(time: number, step: number): string {
  return `${time.toFixed(Math.min(9, Math.max(0, Math.ceil(-Math.log10(step) - 1e-9))))}s`;
}

export function secondsOf(cell: Cell | undefined): number | undefined {
  return cell && typeof cell === "object" && "seconds" in cell ? cell.seconds : undefined;
}

export function isPercent(cell: Cell | undefined): cell is { percent: number } {
  return !!cell && typeof cell === "object" && "percent" in cell;
}

export function numberOf(cell: Cell | undefined): number | undefined {
  if (typeof cell === "number") return cell;
  return cell && typeof cell === "object" ? Object.values(cell)[0] : undefined;
}

export function spell(cell: Cell | undefined, largest?: number): string {
  if (cell === null || cell === undefined) return "";
  if (typeof cell === "string") return cell;
  if (typeof cell === "number") return count(cell);
  if ("seconds" in cell) return seconds(cell.seconds, largest);
  if ("duration" in cell) return duration(cell.duration);
  if ("bytes" in cell) return bytes(cell.bytes);
  return "percent" in cell ? percent(cell.percent) : cell.ratio.toFixed(2);
}

export const sentence = (text: string): string => text.charAt(0).toUpperCase() + text.slice(1);

export function hash(text: string): number {
  let sum = 0;
  for (let i = 0; i < text.length; i++) sum = Math.imul(sum ^ text.charCodeAt(i), 0x9e3779b1) >>> 0;
  return sum >>> 8;
}
