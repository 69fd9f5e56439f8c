// A function's source beside its assembly. Choosing a line in one shows it in the other.

import type { Column, Report, Row } from "./answers";
import { Channel } from "./api";
import { button, type Child, el, fill, notice } from "./dom";
import { numberOf } from "./format";
import { Grid, type GridOptions } from "./grid";
import { isMeasure } from "./grid_layout";
import { adjust, get, queryParameters, showSource } from "./state";
import { inlineSwitch, withToolbar } from "./toolbar";
import { type Context, emptyNotice, failureNotice, Pane, type View } from "./view";

const MOST_LINES = 10000;
const TOKENS = new RegExp(
  [
    /(\/\/.*|\/\*.*?(?:\*\/|$)|^\s*\*(?: .*|\/|$))/,
    /("(?:[^"\\]|\\.)*")/,
    /\b(if|else|for|while|do|loop|switch|match|case|return|break|continue|goto)\b/,
  ]
    .map((pattern) => pattern.source)
    .join("|"),
);

function colourSource(line: string): Child[] {
  const kinds = [undefined, "comment", "string", "keyword"];
  return line.split(TOKENS).map((part, index) => {
    const kind = kinds[index % kinds.length];
    return part && kind ? el(`span.${kind}`, {}, part) : part;
  });
}

function colourAssembly(line: string): Child[] {
  const [, mnemonic, operands, target] = /^(\S*)(.*?)( <.*)?$/.exec(line) ?? [];
  return [el("span.keyword", {}, mnemonic), operands, el("span.comment", {}, target)];
}

type ListingOptions = Pick<GridOptions, "code" | "section" | "select"> & {
  /** The column that ranks its rows. */
  ranking: "Self" | "Total";
  warns(text: string): boolean;
  drawn(): void;
  /** What to show in place of the rows, if anything. */
  instead?(): HTMLElement | undefined;
};

class Listing {
  readonly grid: Grid;
  readonly pane: Pane<Report>;
  private report?: Report;

  constructor(
    title: string,
    private readonly options: ListingOptions,
  ) {
    this.grid = new Grid({ label: title, ...options });
    const draw = (report: Report) => {
      this.report = report;
      this.grid.show(report);
      const most = report.rows.reduce((time, row) => Math.max(time, this.timeOf(row)), 0);
      this.grid.tint((row) => (most ? Math.sqrt(this.timeOf(row) / most) : 0));
      return options.instead?.() ?? this.grid.element;
    };
    this.pane = new Pane(draw, { title, ...options });
  }

  get rows(): Row[] {
    return this.report?.rows ?? [];
  }

  hasLines(): boolean {
    return this.rows.some((row) => this.lineOf(row));
  }

  private cell(row: Row, test: (column: Column) => boolean) {
    return row.cells[this.report?.columns.findIndex(test) ?? -1];
  }

  private amount(row: Row, part: "Self" | "Total"): number {
    return numberOf(this.cell(row, (column) => isMeasure(column, part))) ?? 0;
  }

  /** A call's line is as hot as what it called. */
  timeOf(row: Row): number {
    return this.amount(row, "Total");
  }

  lineOf(row: Row): number | undefined {
    const line = this.cell(row, ({ name }) => name === "Source Line");
    return typeof line === "number" ? line : undefined;
  }

  byHeat(): Row[] {
    const rows = this.rows.filter((row) => this.timeOf(row) > 0);
    const rank = (row: Row) => this.amount(row, this.options.ranking);
    return rows.sort((a, b) => rank(b) - rank(a) || this.timeOf(b) - this.timeOf(a));
  }
}

export function sourceView(): View {
  let context: Context;
  let hottest: Report | undefined;
  let revealed = "";
  const name = () => get("function") || hottest?.rows.find((row) => row.function)?.function;

  const choose = (row?: Row) =>
    adjust({ line: String((row && source.lineOf(row)) ?? ""), file: row?.file ?? "" });
  // An inlined instruction belongs to the line that called for it.
  const sourceOf = ({ places = "" }: Row) =>
    places
      .split(/(?=\()/)
      .map((place) => source.rows.find((row) => row.places === place))
      .find(Boolean);
  const source: Listing = new Listing("Source", {
    code: colourSource,
    section: (row) => row.file ?? "",
    select: choose,
    ranking: "Total",
    warns: (text) => !text.includes("-group-by address"),
    drawn() {
      for (const each of jumps) each.disabled = !source.hasLines();
      reveal(source);
    },
    instead: () =>
      source.hasLines()
        ? undefined
        : notice(
            "This function has no source lines",
            "They come from debug information, which -g adds to a build.",
          ),
  });
  const assembly: Listing = new Listing("Assembly", {
    code: colourAssembly,
    section: (row) => row.function ?? "",
    select: (row) => choose(sourceOf(row)),
    ranking: "Self",
    warns: (text) => text.includes("machine code"),
    drawn: () => reveal(assembly),
  });

  const chosenRow = () => {
    const line = Number(get("line"));
    const isChosen = (row: Row) =>
      source.lineOf(row) === line && ["", row.file].includes(get("file"));
    return line ? source.rows.find(isChosen) : source.byHeat()[0];
  };
  const scrolledFor = new Map<Listing, string>();
  // The listing that the user is working in stays where it is, as does one that only grew.
  function reveal(listing: Listing): void {
    const line = chosenRow()?.places;
    const isOfLine = (row: Row) => !!line && !!row.places?.includes(line);
    const target =
      listing.byHeat().find(isOfLine) ?? (get("line") ? undefined : listing.byHeat()[0]);
    listing.grid.mark("related", isOfLine);
    const place = `${target?.function} ${line}`;
    if (document.activeElement !== listing.grid.element)
      listing.grid.selectWhere(
        (row) => (target ? row === target : isOfLine(row)),
        scrolledFor.get(listing) !== place,
      );
    scrolledFor.set(listing, place);
    if (listing === source) reveal(assembly);
  }

  const nextHotLine = (step: number) => {
    const lines = source.byHeat().filter((row) => source.lineOf(row));
    const chosen = chosenRow();
    const index = step ? lines.findIndex((row) => row === chosen) + step : 0;
    source.grid.element.blur();
    assembly.grid.element.blur();
    choose(lines[index % lines.length]);
  };

  const jumps = [
    button("Hottest line", "Go to the line with the most time", () => nextHotLine(0)),
    button("Next hottest", "Go to the line with the next most time", () => nextHotLine(1)),
  ];
  const picker = el("select.function", { "aria-label": "Function" });
  picker.onchange = () => showSource(picker.value);
  const halves = el("div.halves", {}, source.pane.element, assembly.pane.element);
  const body = el("div.view", {}, halves);

  const refresh = () => {
    const shown = name();
    const names = [...new Set([shown, ...(hottest?.rows ?? []).map((row) => row.function)])];
    if (names.join() !== [...picker.options].map((option) => option.value).join())
      fill(picker, ...names.map((each) => each && el("option", { value: each }, each)));
    picker.value = shown ?? "";
    if (!shown)
      return (
        hottest &&
        fill(body, hottest.rows.length ? notice("No function has a name") : emptyNotice())
      );
    if (!halves.isConnected) fill(body, halves);
    const common = {
      ...queryParameters(),
      "loop-mode": "",
      "source-object": `function=${shown}`,
      rows: MOST_LINES,
    };
    source.pane.want("report", common, context);
    assembly.pane.want("report", { ...common, "group-by": "address" }, context);
    const place = `${get("file")}:${get("line")}`;
    if (revealed !== place) reveal(source);
    revealed = place;
  };
  const functions = new Channel<Report>(
    picker,
    (report) => {
      hottest = report;
      refresh();
    },
    (failure) => fill(body, failureNotice(failure)),
  );

  const controls = el("span.controls", {}, el("label", {}, "Function", picker), ...jumps);
  return withToolbar([{ element: controls, update() {} }, inlineSwitch()], body, (now) => {
    context = now;
    functions.want("report", { ...queryParameters(), "loop-mode": "", rows: 50 }, context.version);
    refresh();
  });
}
