// The timeline under every view: it zooms, selects and filters.

import type { Bar, BarName, Drawing, Tracks } from "./answers";
import { Channel, type Failure } from "./api";
import { button, dispatchKey, el, fill, iconButton, legend } from "./dom";
import { filterBar } from "./filter_bar";
import { count, duration } from "./format";
import {
  adjust,
  type Changes,
  eventParameter,
  get,
  getAll,
  getRange,
  go,
  type Range,
  spellRange,
  withOnly,
} from "./state";
import { type Pen, Surface } from "./surface";
import { describeHit, hitAt, nestedFilters, threadFilters } from "./timeline_hits";
import { barFilters, LAYERS, paintTimeline, Scale, type Scene } from "./timeline_paint";
import { LABEL_WIDTH, layOutRows, makeLabel, type TimelineRow } from "./timeline_rows";
import { hideTip, showTip } from "./tooltip";
import { type Context, failureNotice, type View } from "./view";

const RIGHT_MARGIN = 12;
const COLUMN_PIXELS = 2;
const LEAST_DRAG = 4;
const SHORTEST_RANGE = 1e-7;
/** Rows are asked for by the page, so that a little scrolling asks nothing. */
const PAGE_HEIGHT = 200;
const MOST_ROWS = 200;

export class Timeline implements View {
  private readonly surface = new Surface("Timeline", (pen) => this.paint(pen));
  private readonly labels = el("div.tracks");
  private readonly pinned = el("div.pinned");
  private readonly key = el("span.key");
  private readonly trouble = el("div.trouble");
  private readonly selectionLength = el("b");
  private readonly selectionBar = this.makeSelectionBar();
  private readonly filters = filterBar();
  readonly element = el(
    "section.timeline",
    { "aria-label": "Timeline and filters" },
    el("div.strip", {}, this.filters.element, this.key, this.selectionBar, this.makeZoomButtons()),
    el("div.plot", {}, this.surface.element, this.trouble),
  );

  private readonly listing = new Channel<Tracks>(
    this.labels,
    (tracks) => this.list(tracks),
    (failure) => this.fail(failure),
  );
  private readonly drawings = new Channel<Drawing>(
    this.element,
    (drawing) => this.show(drawing),
    (failure) => this.fail(failure),
  );
  private context?: Context;
  private tracks?: Tracks;
  private rows: TimelineRow[] = [];
  private drawing?: Drawing;
  private labelled = "";
  private dragStart?: number;
  private dragged?: Range;

  constructor() {
    const { canvas, content, element } = this.surface;
    content.prepend(this.pinned, this.labels);
    canvas.onpointerdown = (event) => this.press(event);
    canvas.onpointermove = (event) => this.move(event);
    canvas.onpointerup = (event) => this.release(event);
    canvas.onpointercancel = () => (this.dragStart = this.dragged = undefined);
    canvas.addEventListener("wheel", (event) => this.turnWheel(event), { passive: false });
    element.onkeydown = (event) =>
      dispatchKey(event, { ArrowLeft: () => this.pan(-0.2), ArrowRight: () => this.pan(0.2) });
  }

  /** These work wherever the focus is. */
  readonly shortcuts: Record<string, () => void> = {
    "+": () => this.zoomBy(0.5),
    "=": () => this.zoomBy(0.5),
    "-": () => this.zoomBy(2),
    "0": () => go({ zoom: "" }),
    z: () => this.apply(["zoom"]),
    f: () => this.apply(["time-filter"]),
    a: () => this.apply(["zoom", "time-filter"]),
    t: () => this.surface.element.focus(),
    Escape: () => adjust({ selection: "" }),
  };

  update(context: Context): void {
    if (context.result.path !== this.context?.result.path) this.tracks = this.drawing = undefined;
    this.context = context;
    this.filters.update(context);
    this.listing.want(
      "tracks",
      { result: get("result"), event: eventParameter() },
      context.version,
    );
    this.layOut();
  }

  private makeZoomButtons(): HTMLElement {
    return el(
      "span.buttons",
      {},
      iconButton("minus", "Zoom out (-)", () => this.zoomBy(2)),
      iconButton("plus", "Zoom in (+)", () => this.zoomBy(0.5)),
      iconButton("fit", "Show the whole run (0)", () => go({ zoom: "" })),
    );
  }

  private makeSelectionBar(): HTMLElement {
    return el(
      "div.selection-bar",
      { hidden: "" },
      this.selectionLength,
      button("Zoom in and filter", "Key: a", () => this.apply(["zoom", "time-filter"]), "primary"),
      button("Zoom", "Key: z", () => this.apply(["zoom"])),
      button("Filter", "Key: f", () => this.apply(["time-filter"])),
      iconButton("close", "Drop the selection (Escape)", () => adjust({ selection: "" })),
    );
  }

  private get elapsed(): number {
    return Math.max(this.context?.result.elapsed ?? 0, SHORTEST_RANGE);
  }

  private get scale(): Scale {
    const width = Math.max(1, this.surface.width - LABEL_WIDTH - RIGHT_MARGIN);
    return new Scale(getRange("zoom", this.elapsed) ?? [0, this.elapsed], width);
  }

  private get scene(): Scene {
    const { top, height } = this.surface;
    const first = (Math.floor(top / PAGE_HEIGHT) - 1) * PAGE_HEIGHT;
    const last = first + height + 3 * PAGE_HEIGHT;
    const rows = this.rows.filter(
      (row, index) => !index || (row.top + row.height > first && row.top < last),
    );
    return {
      scale: this.scale,
      rows: rows.slice(0, MOST_ROWS),
      top,
      height,
      drawing: this.drawing,
      selection: this.dragged ?? getRange("selection", this.elapsed),
      filtered: getRange("time-filter", this.elapsed),
    };
  }

  private list(tracks: Tracks): void {
    this.tracks = tracks;
    const shown = [...LAYERS, ["paused", "Paused"] as const].filter(([layer]) =>
      tracks.layers.includes(layer),
    );
    const omitted = tracks.omitted > 0 && `${count(tracks.omitted)} quieter rows are not listed`;
    fill(this.key, omitted, legend(shown.map(([layer, label]) => [layer, label])));
    this.layOut();
  }

  private layOut(): void {
    this.rows = this.tracks ? layOutRows(this.tracks) : [];
    const last = this.rows.at(-1);
    const height = last ? last.top + last.height : 0;
    this.surface.setContentHeight(height);
    this.element.style.setProperty("--content-height", `${height}px`);
    this.surface.repaint();
  }

  private show(drawing: Drawing): void {
    this.drawing = drawing;
    fill(this.trouble);
    this.surface.repaint();
  }

  private fail(failure: Failure): void {
    fill(this.trouble, failureNotice(failure));
  }

  private label(rows: TimelineRow[]): void {
    const shown = JSON.stringify([
      rows.map((row) => [row.track.id, row.top]),
      getAll("filter"),
      getAll("folded"),
      this.tracks?.tracks[0]?.total,
    ]);
    if (shown === this.labelled) return;
    this.labelled = shown;
    const focused = document.activeElement?.closest<HTMLElement>(".track");
    const place = [...(focused?.children ?? [])].indexOf(document.activeElement as Element);
    const [first, ...others] = rows.map(makeLabel);
    fill(this.pinned, first);
    fill(this.labels, ...others);
    const again = others.find((label) => label.dataset["track"] === focused?.dataset["track"]);
    (again?.children[place] as HTMLElement | undefined)?.focus({ preventScroll: true });
  }

  private paint(pen: Pen): void {
    const scene = this.scene;
    const { scale, rows, selection } = scene;
    this.label(rows);
    for (const [id, text] of paintTimeline(pen, scene))
      this.element.querySelector(`[data-track=${id}] .scale`)?.replaceChildren(text);
    this.selectionBar.hidden = !selection || !!this.dragged;
    this.key.hidden = !this.selectionBar.hidden;
    if (selection)
      this.selectionLength.textContent = `${duration(selection[1] - selection[0])} selected`;
    if (!this.context || !rows.length) return;
    const [begin, end] = scale.range;
    const track = rows.map((row) => row.track.id);
    const parameters = {
      result: get("result"),
      event: eventParameter(),
      begin,
      end,
      width: Math.ceil(Math.min(scale.width, 8000) / COLUMN_PIXELS),
      track,
    };
    this.drawings.want("timeline", parameters, this.context.version);
  }

  /** Without a selection, that is what is in view. */
  private apply(keys: ("zoom" | "time-filter")[]): void {
    const range = get("selection") || get("zoom");
    const changes: Changes = Object.fromEntries(keys.map((key) => [key, range]));
    const task = keys.includes("time-filter") ? getAll("selected-task") : [];
    if (range) go({ ...changes, ...(task.length > 0 && withOnly(task, "task")), selection: "" });
  }

  private zoomTo(begin: number, length: number, change = go): void {
    const kept = Math.min(this.elapsed, Math.max(SHORTEST_RANGE, length));
    const start = Math.min(this.elapsed - kept, Math.max(0, begin));
    change({ zoom: kept < this.elapsed * 0.999 ? spellRange([start, start + kept]) : "" });
  }

  private zoomBy(factor: number, around?: number, change = go): void {
    const [begin, end] = this.scale.range;
    const fixed = around ?? (begin + end) / 2;
    this.zoomTo(fixed - (fixed - begin) * factor, (end - begin) * factor, change);
  }

  private pan(share: number): void {
    const [begin, end] = this.scale.range;
    this.zoomTo(begin + (end - begin) * share, end - begin, adjust);
  }

  private turnWheel(event: WheelEvent): void {
    const across = event.shiftKey ? event.deltaX || event.deltaY : event.deltaX;
    const time = this.scale.time(this.surface.pointOf(event)[0]);
    if (event.ctrlKey || event.metaKey) this.zoomBy(2 ** (event.deltaY / 200), time, adjust);
    else if (event.shiftKey || Math.abs(across) > Math.abs(event.deltaY))
      this.pan(across / this.scale.width);
    else return;
    event.preventDefault();
  }

  private press(event: PointerEvent): void {
    if (event.button) return;
    this.surface.canvas.setPointerCapture(event.pointerId);
    this.dragStart = this.surface.pointOf(event)[0];
  }

  private move(event: PointerEvent): void {
    const [x, y] = this.surface.pointOf(event);
    const { scene, dragStart } = this;
    if (dragStart !== undefined && (this.dragged || Math.abs(x - dragStart) >= LEAST_DRAG)) {
      const [begin, end] = [
        scene.scale.time(Math.min(x, dragStart)),
        scene.scale.time(Math.max(x, dragStart)),
      ];
      this.dragged = [begin, end];
      showTip({ title: duration(end - begin), facts: [] }, event.clientX, event.clientY);
      return this.surface.repaint();
    }
    const hit = hitAt(scene, x, y);
    this.surface.canvas.style.cursor = hit?.bar ? "pointer" : "";
    showTip(hit && describeHit(scene, hit), event.clientX, event.clientY);
  }

  private release(event: PointerEvent): void {
    const { dragged, dragStart } = this;
    this.dragged = this.dragStart = undefined;
    if (dragStart === undefined) return;
    hideTip();
    this.surface.repaint();
    if (dragged)
      return adjust({
        selection: dragged[1] - dragged[0] >= SHORTEST_RANGE ? spellRange(dragged) : "",
      });
    const hit = hitAt(this.scene, ...this.surface.pointOf(event));
    if (hit?.bar) this.chooseBar(hit.row, hit.bar.name, hit.bar.bar);
    else adjust({ selection: "" });
  }

  private chooseBar(row: TimelineRow, name: BarName, bar: Bar): void {
    const [begin, end, , merged, number] = bar;
    const selection = merged === 1 && end > begin ? spellRange([begin, end], true) : "";
    if (name.kind !== "task") return go({ ...withOnly(barFilters(name, number)), selection });
    const kinds = nestedFilters(this.scene, row, bar);
    // Merged bars hide kinds of subtasks, so a task that has any goes by its thread and time alone.
    const task = [...threadFilters(row), ...(kinds.length > 1 ? [] : kinds)];
    go({ ...withOnly(kinds), selection, "selected-task": selection && task });
  }
}
