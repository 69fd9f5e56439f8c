// The summary as cards. The report is a list of items at three levels, as its CSV is.

import type { Cell, Report } from "./answers";
import { button, type Child, el, legend, warningList } from "./dom";
import { count, duration, isPercent, numberOf, percent, seconds, secondsOf, spell } from "./format";
import { barHeading, gauge } from "./grid_layout";

interface Item {
  name: string;
  value: Cell;
  parts: Item[];
  omitted?: number;
}

/** Leads from a row to its details, given the filter key that its name is a value of, and how
 * many rows above it have that name too. */
export type Opener = (key: string, name: string, namesakes: number) => void;

interface Ranking {
  names: string;
  times: string;
  key?: string;
}

const RANKINGS: Record<string, Ranking> = {
  "Top Hotspots": { names: "Function", times: "CPU Time", key: "function" },
  "Top Waiting Objects": { names: "Sync Object", times: "Wait Time", key: "sync-object" },
  "Top OpenMP Regions": { names: "Region", times: "Elapsed Time", key: "region" },
  "Top Tasks": { names: "Task Type", times: "Task Time", key: "task" },
  "Frame Rates": { names: "Frame Domain", times: "Frame Time", key: "frame-domain" },
  "Hardware Events": { names: "Event", times: "Count" },
  Marks: { names: "Mark", times: "CPU Time", key: "mark" },
  Processes: { names: "Process", times: "CPU Time", key: "process-id" },
};
const MOST_PROCESSES = 10;
const SAID_BY_THE_CARD = /^(Task|Frame|Region|Sync Object|Hardware Event) | (Time|Frames)$/;
const UTILIZATIONS = ["Idle", "Poor", "Ok", "Ideal", "Over"];

const scaled = (amount: number, unit: string) => `${Number(amount.toPrecision(3))} ${unit}`;
/** A map, since a marker may be called "__proto__". */
const SPELLINGS = new Map<string, (amount: number) => string>([
  ["Result Size", (bytes) => (bytes < 1e6 ? scaled(bytes / 1e3, "KB") : scaled(bytes / 1e6, "MB"))],
  ["CPU Frequency", (hertz) => scaled(hertz / 1e9, "GHz")],
]);
/** The summary for scripts has these even when nothing went wrong. */
const isIdleMishap = ({ name, value }: Item) => value === 0 && !/Samples?\b|Busiest/.test(name);

function spellItem({ name, value }: Item, unit = 1): string {
  // Rounding up would hide a few truncated stacks.
  if (isPercent(value) && name.startsWith("Complete"))
    return percent(Math.floor(10 * value.percent) / 10);
  if (name === "Sampling Interval") return duration(secondsOf(value) ?? 0);
  return (typeof value === "number" && SPELLINGS.get(name)?.(value)) || spell(value, unit);
}

function nest({ rows }: Report): Item[] {
  const levels: Item[][] = [[]];
  for (const { cells, omitted } of rows) {
    const [level, name, value = null] = cells;
    const item = { name: spell(name), value, parts: [], omitted };
    levels[Number(level)]?.push(item);
    levels[Number(level) + 1] = item.parts;
  }
  return levels[0] ?? [];
}

function card(title: string, ...content: Child[]): HTMLElement {
  return el("section.card", {}, el("h2", {}, title), ...content);
}

function tiles(elapsed: Item): HTMLElement {
  const isWorthShowing = ({ name, value }: Item) =>
    name === "Paused Time" ? !!secondsOf(value) : value !== null;
  const whole = secondsOf(elapsed.value) ?? 0;
  const isWorthNoting = ({ name, value }: Item) =>
    name !== "Effective Time" && (secondsOf(value) ?? 0) > whole / 1000;
  const note = (part: Item) => el("dd.note", {}, `${part.name} ${spellItem(part, whole)}`);
  const tile = (item: Item) => {
    const unit = item.name === "Average CPU Utilization" && el("small", {}, " CPUs");
    const notes = item === elapsed ? [] : item.parts.filter(isWorthNoting).map(note);
    return el(
      "div.tile",
      {},
      el("dt", { title: item.name }, item.name.replace("Average ", "")),
      el("dd", {}, spellItem(item, whole), unit),
      ...notes,
    );
  };
  return el("dl.tiles", {}, ...[elapsed, ...elapsed.parts.filter(isWorthShowing)].map(tile));
}

function facts(items: Item[]): HTMLElement {
  const isNegligible = (part: Item) => (secondsOf(part.value) ?? 1) < 5e-4;
  const pairs = (item: Item, depth: number): HTMLElement[] => {
    if (item.value === null || (depth ? isNegligible(item) : isIdleMishap(item))) return [];
    const name = el("dt", {}, item.name.replace(" (%)", ""));
    name.style.paddingLeft = `${14 * depth}px`;
    return [
      name,
      el("dd", {}, spellItem(item)),
      ...item.parts.flatMap((part) => pairs(part, depth + 1)),
    ];
  };
  return el("dl.facts", {}, ...items.flatMap((item) => pairs(item, 0)));
}

const unlisted = (omitted = 0) => omitted > 0 && el("p.omitted", {}, `${count(omitted)} more`);

function rankedName({ name }: Item, above: Item[], { key }: Ranking, open?: Opener): HTMLElement {
  const namesakes = above.filter((item) => item.name === name).length;
  const value = key === "process-id" ? /(\d+)\)$/.exec(name)?.[1] : name;
  const hasSource = !/^\[(?!Loop)/.test(name);
  const content =
    open && key && value && (key !== "function" || hasSource)
      ? button(name, name, () => open(key, value, namesakes), "link")
      : el("span", { title: name }, name);
  return el("td.name", {}, el("div", {}, content));
}

function ranking(section: Item, layout: Ranking, report: Report, open?: Opener): HTMLElement {
  const [whole, cpu] = [numberOf(report.totals[0]) ?? 0, secondsOf(report.totals[0]) ?? 0];
  const items = section.parts.slice(0, section.name === "Processes" ? MOST_PROCESSES : undefined);
  const omitted = section.parts.length - items.length + (section.omitted ?? 0);
  const isKnown = (index: number) => items.some((item) => item.parts[index]?.value !== null);
  const extrasOf = (item?: Item) => item?.parts.filter((_, index) => isKnown(index)) ?? [];
  const longest = Math.max(...items.map((item) => numberOf(item.value) ?? 0));
  const hasShares = layout.times === "CPU Time" && whole > 0;
  const kindOf = ({ value }: Item) => (typeof value === "string" ? "text" : "figure");
  const text = (item: Item) => spell(item.value, Math.max(longest, cpu));
  const digits = Math.max(...items.map((item) => text(item).length));
  const title = (layout.times === "CPU Time" && report.event) || layout.times;
  const line = (item: Item) => {
    const time = numberOf(item.value) ?? 0;
    const colour = layout.times === "Wait Time" ? "wait" : "";
    return el(
      "tr",
      {},
      rankedName(item, items.slice(0, items.indexOf(item)), layout, open),
      el("td.figure", {}, gauge(text(item), digits, time / longest, colour)),
      hasShares && el("td.figure", {}, percent((100 * time) / whole)),
      ...extrasOf(item).map((part) => el(`td.${kindOf(part)}`, {}, spell(part.value, cpu))),
    );
  };
  const shortHead = (extra: Item) =>
    el(`th.${kindOf(extra)}`, { title: extra.name }, extra.name.replace(SAID_BY_THE_CARD, ""));
  const head = el(
    "tr",
    {},
    el("th.name", {}, layout.names),
    el("th.bar", {}, barHeading(el("span", {}, title), digits)),
    hasShares && el("th.figure", {}, "%"),
    ...extrasOf(items[0]).map(shortHead),
  );
  const table = el("table", {}, el("thead", {}, head), el("tbody", {}, ...items.map(line)));
  return card(section.name, el("div.ranking", {}, table), unlisted(omitted));
}

function utilization(section: Item): HTMLElement {
  const bars = section.parts.find((item) => item.name === "Histogram")?.parts ?? [];
  const times = bars.map((bar) => secondsOf(bar.value) ?? 0);
  const [longest, total] = [Math.max(...times), times.reduce((sum, time) => sum + time, 0)];
  const columns = bars.map(({ name }, index) => {
    const time = times[index] ?? 0;
    const [, threads = "", verdict = ""] = /^(.*) threads? \((.*)\)$/.exec(name) ?? [];
    const bar = el("i");
    bar.style.height = `calc((100% - 40px) * ${time / (longest || 1)})`;
    bar.style.background = `var(--${verdict.toLowerCase()})`;
    const share = el("small", {}, percent((100 * time) / (total || 1)));
    const label = el("span", {}, threads.replace(" or more", "+"));
    return el("div", { title: `${name}: ${seconds(time)}` }, share, bar, label);
  });
  return card(
    section.name,
    el("div.histogram", {}, ...columns),
    el(
      "p.caption",
      {},
      "Elapsed time by threads running or ready",
      legend(UTILIZATIONS.map((name) => [name.toLowerCase(), name])),
    ),
    facts(section.parts),
  );
}

function findings(section: Item): HTMLElement {
  const items = section.parts.map((item) =>
    el("li", {}, el("b", {}, item.name), el("span", {}, spell(item.value))),
  );
  return card(section.name, el("ul.findings", {}, ...items));
}

function counters({ name, parts, omitted }: Item): HTMLElement {
  const spelled = parts.map((item) => ({
    ...item,
    value: `${count(numberOf(item.value) ?? 0)} at the end`,
  }));
  return card(name, facts(spelled), unlisted(omitted));
}

/** Rankings stand in one column, and plain facts in the other. */
export function summaryParts(report: Report, open?: Opener): Child[] {
  const [elapsed, ...sections] = nest(report);
  const named = (name: string) => sections.filter((section) => section.name === name);
  const rank = (section: Item) => {
    const layout = RANKINGS[section.name];
    const isTrivial = section.name === "Processes" && section.parts.length < 2;
    return layout && !isTrivial && ranking(section, layout, report, open);
  };
  const list = (section: Item) => {
    if (section.name in RANKINGS || ["Findings", "CPU Utilization"].includes(section.name))
      return undefined;
    if (section.name === "Counters") return counters(section);
    return card(section.name, facts(section.parts), unlisted(section.omitted));
  };
  return [
    elapsed && tiles(elapsed),
    warningList(report.warnings),
    ...named("Findings").map(findings),
    el(
      "div.sides",
      {},
      el("div", {}, ...sections.map(rank)),
      el("div", {}, ...named("CPU Utilization").map(utilization), ...sections.map(list)),
    ),
  ];
}
