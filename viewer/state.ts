// The whole state is the address's fragment, so a link shows the same and Back is undo.
// A key that is also an option of -report has its name and its values.

import type { Parameters } from "./api";

const QUERY_KEYS = [
  "result",
  "filter",
  "time-filter",
  "loop-mode",
  "inline-mode",
  "call-stack-mode",
] as const;
/** These belong to one view, and end with it. */
const VIEW_KEYS = [
  "column",
  "sort",
  "search",
  "open",
  "closed",
  "rows",
  "split",
  "box",
  "line",
  "file",
] as const;

export type Key =
  | (typeof QUERY_KEYS)[number]
  | (typeof VIEW_KEYS)[number]
  | ("view" | "group-by" | "metric" | "event" | "function" | "focus")
  | ("zoom" | "selection" | "selected-task" | "folded" | "timeline-height" | "theme");
export type Changes = Partial<Record<Key, string | string[]>>;
export type Range = [begin: number, end: number];

const listeners: (() => void)[] = [];
let current = new URLSearchParams(location.hash.slice(1));
let steps = Number(history.state ?? 0);

export const get = (key: Key): string => current.get(key) ?? "";
export const getAll = (key: Key): string[] => current.getAll(key);

export function onChange(listener: () => void): void {
  listeners.push(listener);
}

function announce(): void {
  for (const listener of listeners) listener();
}

addEventListener("popstate", () => {
  current = new URLSearchParams(location.hash.slice(1));
  steps = Number(history.state ?? 0);
  announce();
});

function apply(changes: Changes): boolean {
  const before = current.toString();
  if ("selection" in changes) changes = { "selected-task": "", ...changes };
  for (const [key, values] of Object.entries(changes)) {
    if ([values].flat().join("\n") === current.getAll(key).join("\n")) continue;
    current.delete(key);
    for (const value of [values].flat()) if (value) current.append(key, value);
  }
  return current.toString() !== before;
}

let pendingWrite: number | undefined;

function write(): void {
  clearTimeout(pendingWrite);
  history.replaceState(steps, "", `#${current}`);
}

/** A step that can be undone. An empty value removes its key. */
export function go(changes: Changes): void {
  write();
  if (!apply(changes)) return;
  history.pushState(++steps, "", `#${current}`);
  announce();
}

/** A change too small to undo. Browsers refuse to rewrite the address at every move of a wheel. */
export function adjust(changes: Changes): void {
  if (!apply(changes)) return;
  clearTimeout(pendingWrite);
  pendingWrite = setTimeout(write, 100);
  announce();
}

export const canUndo = (): boolean => steps > 0;

export function undo(): void {
  write();
  if (canUndo()) history.back();
}

export function goToView(view: string, changes: Changes = {}): void {
  go({ ...Object.fromEntries(VIEW_KEYS.map((key) => [key, ""])), view, ...changes });
}

export function showSource(name: string, line?: number, file = ""): void {
  goToView("source", { function: name, line: line ? String(line) : "", file });
}

export const CPU_TIME = "cpu-time";
let measures = [CPU_TIME];

/** Tells what the shown result can add up. */
export function offerMeasures(names: string[]): void {
  measures = names;
}

const measure = (): string => measures.find((name) => name === get("event")) ?? measures[0] ?? "";
export const isOfEvent = (): boolean => measure() !== CPU_TIME;
/** With a choice, it is always spelled out: each report has a default of its own. */
export const eventParameter = (): string => (measures.length > 1 || isOfEvent() ? measure() : "");

/** The filters, the modes and the measure, which every view shares. */
export function queryParameters(): Parameters {
  const shared = Object.fromEntries(QUERY_KEYS.map((key) => [key, getAll(key)]));
  return { ...shared, event: eventParameter() };
}

export function withFilters(added: string[]): Changes {
  return { filter: [...new Set([...getAll("filter"), ...added])] };
}

/** Filters on one key are alternatives, so narrowing to a value must drop the others. */
export function withOnly(added: string[], ...droppedKeys: string[]): Changes {
  const keyOf = (filter: string) => filter.split("=", 1)[0];
  const keys = [...added.map(keyOf), ...droppedKeys];
  return { filter: [...getAll("filter").filter((old) => !keys.includes(keyOf(old))), ...added] };
}

export function filterValues(key: string): string[] {
  const prefix = `${key}=`;
  return getAll("filter").flatMap((text) =>
    text.startsWith(prefix) ? [text.slice(prefix.length)] : [],
  );
}

export function getRange(key: Key, elapsed: number): Range | undefined {
  const [begin, end] = get(key).split(":");
  const range: Range = [Number(begin || 0), Number(end || elapsed)];
  return end !== undefined && range[0] >= 0 && range[1] > range[0] ? range : undefined;
}

/** With no more digits than a screen can tell apart, unless it must be exact. */
export function spellRange([begin, end]: Range, exact = false): string {
  const digits = exact ? 9 : Math.min(9, Math.max(0, Math.ceil(3.5 - Math.log10(end - begin))));
  return [begin, end]
    .map((time) => time.toFixed(digits).replace(/\.0*$|(\..*?)0+$/, "$1"))
    .join(":");
}
