// What kind each column of a report is, and how its figures are drawn.

import type { Cell, Column, Report } from "./answers";
import { el } from "./dom";
import { isPercent, numberOf, secondsOf, spell } from "./format";

export interface Layout {
  column: Column;
  /** Of its cells in a row. */
  index: number;
  title: string;
  kind: "name" | "text" | "code" | "label" | "figure" | "bar";
  /** The figure whose bar is the longest, and the time that chooses the unit. */
  longest: number;
  unit: number;
  digits: number;
}

/** Numbers that name something, and are no amounts. */
const LABELS = /^(Line|Source Line|TID|PID|Logical Core|Frame|Code Location|Start Address)$/;
const TIMES_WITH_BARS = /^(Task|Frame|Elapsed|Wait) Time$|^Result|^Difference/;
const LISTING_TITLES = new Map([
  ["Code Location", "Address"],
  ["Source Line", "Line"],
  ["CPU Time", "Self"],
  ["CPU Time:Total", "Total"],
  ["Wait Time", "Wait"],
  ["Wait Time:Total", "Total Wait"],
  ["Wait Count", "Waits"],
  ["Spin Time", "Spin"],
  ["Preempted Time", "Preempted"],
]);

/** Whether it is the self or total of CPU time, or of whatever stands in for that. */
export const isMeasure = ({ name, lead }: Column, part: "Self" | "Total"): boolean =>
  !!lead && name.endsWith(`:${part}`);

function kindOf(column: Column, cells: Cell[], isListing: boolean): Layout["kind"] {
  const isLabel = LABELS.test(column.header);
  if (column.key) return !isListing ? "name" : isLabel ? "label" : "code";
  if (isLabel) return "label";
  if (cells.some((cell) => typeof cell === "string")) return "text";
  const hasBars = cells.some(isPercent) || TIMES_WITH_BARS.test(column.header);
  return hasBars && !isListing ? "bar" : "figure";
}

/** Leaves out what has nothing to say. In a listing, the code comes last and is never cut. */
export function layOut(report: Report, isListing: boolean): Layout[] {
  const most = (cells: Cell[]) =>
    cells.reduce<number>((amount, cell) => Math.max(amount, Math.abs(numberOf(cell) ?? 0)), 0);
  const all = report.rows.flatMap((row) => row.cells);
  const [widestShare, longestTime] = [most(all.filter(isPercent)), most(all.filter(secondsOf))];
  const unit = Math.max(longestTime, ...report.totals.map((total) => secondsOf(total) ?? 0));
  // Compared figures share one scale, which call counts have no part in.
  const compared = report.rows.flatMap((row) =>
    row.cells.filter((_, index) => TIMES_WITH_BARS.test(report.columns[index]?.header ?? "")),
  );
  const layouts = report.columns.flatMap((column, index): Layout[] => {
    const cells = report.rows.map((row) => row.cells[index] ?? null);
    const kind = kindOf(column, cells, isListing);
    const isIdle = isListing && kind === "figure" && !most(cells);
    if (!column.key && (isIdle || cells.every((cell) => cell === null))) return [];
    const ownName = report.event ? column.header.replace(report.event, "CPU Time") : column.header;
    const title =
      (isListing && LISTING_TITLES.get(ownName)) || column.header.replace(/:(?=[A-Z][a-z])/g, ": ");
    const isCompared = report.totals.length > 1;
    const longest = cells.some(isPercent) ? widestShare : most(isCompared ? compared : cells);
    const digits = cells.reduce<number>((n, cell) => Math.max(n, spell(cell, unit).length), 0);
    return [{ column, index, title, kind, longest, unit, digits }];
  });
  const rank = ({ kind }: Layout) =>
    !isListing ? 0 : kind === "code" ? 2 : kind === "label" ? 1 : 0;
  return layouts.sort((a, b) => rank(a) - rank(b));
}

/** A figure, and beside it a bar of this share of the full length. */
export function gauge(text: string, digits: number, share: number, kind = ""): HTMLElement {
  const [figure, bar] = [el("span", {}, text), el("i", { class: kind })];
  figure.style.minWidth = `${digits}ch`;
  bar.style.width = share ? `max(1px, ${100 * share}%)` : "0";
  return el("div.gauge", {}, figure, el("b", {}, bar));
}

/** It ends where the figures do, unless it is longer and needs the room over the bars. */
export function barHeading(heading: HTMLElement, digits: number): HTMLElement {
  heading.style.minWidth = `${1.06 * digits}ch`;
  return heading;
}

export function figureCell(cell: Cell, layout: Layout): HTMLElement {
  const { column, kind, longest, unit, digits } = layout;
  const amount = numberOf(cell) ?? 0;
  const text = spell(cell, unit);
  const change = amount < 0 ? "loss" : "gain";
  const colour = /^Difference/.test(column.name) ? change : /Wait/.test(column.name) ? "wait" : "";
  const content = kind === "bar" ? gauge(text, digits, Math.abs(amount) / longest, colour) : text;
  return el(amount ? "td.figure" : "td.figure.zero", {}, content);
}
