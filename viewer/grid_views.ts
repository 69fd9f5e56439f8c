// The views that are one table each.

import type { Column, Report, Row } from "./answers";
import type { Parameters } from "./api";
import { el, notice } from "./dom";
import { numberOf, percent, spell } from "./format";
import { Grid, type GridOptions, type RowAction, type Sorting } from "./grid";
import {
  adjust,
  get,
  getAll,
  go,
  goToView,
  queryParameters,
  showSource,
  withFilters,
  withOnly,
} from "./state";
import {
  type Choice,
  chooser,
  ColumnChooser,
  groupingChooser,
  modeChoosers,
  searchBox,
  together,
  withToolbar,
} from "./toolbar";
import { type Context, emptyNotice, Pane, type View } from "./view";

const USUAL_ROWS = 200;
const MOST_ROWS = 50000;

export function sorting(): Sorting | undefined {
  const sort = get("sort");
  return sort ? { name: sort.replace(/^-/, ""), descending: sort.startsWith("-") } : undefined;
}

export function gridParameters(report: string): Parameters {
  const sorted = sorting();
  return {
    report,
    ...queryParameters(),
    ...(sorted && { [sorted.descending ? "sort-desc" : "sort-asc"]: sorted.name }),
    search: get("search"),
    rows: get("rows"),
  };
}

export const openRows = (): Parameters => ({ open: getAll("open"), closed: getAll("closed") });

export function sourceActions(row: Row): RowAction[] {
  const name = row.function;
  if (!name) return [];
  return [{ label: "Source", key: "Enter", run: () => showSource(name, row.line, row.file) }];
}

function filterActions({ filters = [], depth }: Row): RowAction[] {
  if (depth || !filters.length) return [];
  const keep = { label: "Filter in", key: "i", run: () => go(withOnly(filters)) };
  const excluded = filters.map((filter) => filter.replace("=", "!="));
  const drop = { label: "Filter out", key: "x", run: () => go(withFilters(excluded)) };
  // Leaving out one pair of values is not something that filters can say.
  return filters.length > 1 ? [keep] : [keep, drop];
}

export const treeOptions = {
  actions: (row: Row) => [...sourceActions(row), ...filterActions(row)],
  toggle({ id = "" }: Row, open: boolean) {
    const others = (key: "open" | "closed") => getAll(key).filter((other) => other !== id);
    adjust({
      open: [...others("open"), open ? id : ""],
      closed: [...others("closed"), open ? "" : id],
    });
  },
  sort: (column: Column, descending: boolean) =>
    go({ sort: (descending ? "-" : "") + column.name }),
  showMore: () =>
    adjust({ rows: String(Math.min(MOST_ROWS, 4 * Number(get("rows") || USUAL_ROWS))) }),
} satisfies Partial<GridOptions>;

function tableView(
  options: GridOptions,
  controls: View[],
  parameters: () => Parameters,
  drawn?: (report: Report) => void,
): View {
  const grid = new Grid(options);
  const columns = new ColumnChooser();
  const draw = (report: Report) => {
    grid.show(report, sorting());
    const noise = report.columns.findIndex((column) => column.name === "Within Noise");
    grid.mark("noise", (row) => row.cells[noise] === "yes");
    columns.offer(
      report.choices,
      report.columns.map((column) => column.name),
    );
    return report.rows.length ? grid.element : emptyNotice();
  };
  const pane = new Pane(draw, { drawn });
  return withToolbar(
    [...controls, together("finders", [columns, searchBox()])],
    pane.element,
    (context) => pane.want("report", { ...parameters(), column: getAll("column") }, context),
  );
}

export function treeView(label: string, report: string): View {
  return tableView({ label, ...treeOptions }, [groupingChooser(), ...modeChoosers()], () => ({
    ...gridParameters(report),
    "group-by": get("group-by"),
    ...openRows(),
  }));
}

/** Tasks, frames and the like, whose rows lead to the code that ran in them. */
export function spanView(label: string, report: string): View {
  const actions = (row: Row): RowAction[] => [
    {
      label: "Hotspots",
      key: "Enter",
      run: () => goToView("bottom-up", withOnly(row.filters ?? [])),
    },
    ...filterActions(row),
  ];
  const { sort, showMore } = treeOptions;
  const keys = [...(report === "frames" ? ["frame"] : []), "thread", "process", "rank", "mark"];
  const split = chooser("Split by", "split", (context) => [
    ["", "Nothing"],
    ...context.keys.flatMap(({ name, header }): Choice[] =>
      keys.includes(name) ? [[name, header]] : [],
    ),
  ]);
  const parameters = () => ({ ...gridParameters(report), "group-by": get("split") });
  return tableView({ label, actions, sort, showMore }, [split], parameters);
}

export function eventView(): View {
  const { sort, showMore, actions } = treeOptions;
  return tableView(
    { label: "Events", actions, sort, showMore },
    [groupingChooser(), ...modeChoosers()],
    () => ({
      ...gridParameters("hw-events"),
      event: "",
      "group-by": get("group-by"),
    }),
  );
}

function comparisonLegend({ results }: Context, { totals, event }: Report): HTMLElement[] {
  const [first = 0, second = 0] = totals.map(numberOf);
  const change = percent((100 * Math.abs(second - first)) / first);
  const sides = results.map(({ path }, index) =>
    el("span", {}, `Result ${index + 1}: `, el("b", {}, path), `, ${spell(totals[index])}`),
  );
  const direction = second > first ? "more" : event ? "fewer" : "less";
  const verdict = first > 0 && `Result 2 has ${change} ${direction} ${event ?? "CPU time"}. `;
  return [...sides, el("span", {}, verdict, "A difference above zero is a gain.")];
}

export function comparisonView(): View {
  const legend = el("p.comparison");
  const element = el("div.view");
  let shown: Context;
  const { sort, showMore } = treeOptions;
  const table = tableView(
    { label: "Comparison", sort, showMore, actions: treeOptions.actions },
    [groupingChooser(), ...modeChoosers()],
    () => ({ ...gridParameters("hotspots"), "group-by": get("group-by"), result: "both" }),
    (report) => legend.replaceChildren(...comparisonLegend(shown, report)),
  );
  table.element.firstChild?.after(legend);
  const advice = notice(
    "One result is open",
    "To see two side by side, name both:",
    el("code", {}, "kelvin -gui -r BEFORE -r AFTER"),
  );
  return {
    element,
    update(context) {
      shown = context;
      if (!element.firstChild) element.append(context.results.length > 1 ? table.element : advice);
      if (context.results.length > 1) table.update(context);
    },
  };
}
