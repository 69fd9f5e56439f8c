// Draws the timeline. What the server drew last is stretched to fit until it has drawn anew.

import type { BarName, Drawing, DrawnTrack, Layer } from "./answers";
import { count, moment } from "./format";
import { filterValues, type Range } from "./state";
import { type Pen, writeWithin } from "./surface";
import { colour } from "./theme";
import { isFilteredOut, LABEL_WIDTH, LANE, RULER, type TimelineRow } from "./timeline_rows";

export const LAYERS: [Layer, string][] = [
  ["cpu", "CPU time"],
  ["events", "Sampled events"],
  ["bytes", "Bytes"],
  ["unsampled", "CPU time, not sampled"],
  ["preempted", "Preempted"],
  ["wait", "Waiting"],
];
/** The rows of several threads are scaled to CPUs, and stack only these. */
export const ON_CPU: Layer[] = ["cpu", "unsampled"];
export const WHOLE = 1000;
const BAR_COLOURS = 6;
const TICK_GAP = 110;

/** Between seconds and pixels. */
export class Scale {
  constructor(
    readonly range: Range,
    readonly width: number,
  ) {}

  get secondsPerPixel(): number {
    return (this.range[1] - this.range[0]) / this.width;
  }

  x(time: number): number {
    return LABEL_WIDTH + (time - this.range[0]) / this.secondsPerPixel;
  }

  /** Kept to the screen, so that a deep zoom draws nothing that is miles wide. */
  edges([begin, end]: Range): [left: number, right: number] {
    const clamp = (x: number) => Math.min(LABEL_WIDTH + this.width, Math.max(LABEL_WIDTH, x));
    return [clamp(this.x(begin)), clamp(this.x(end))];
  }

  time(x: number): number {
    const offset = Math.min(this.width, Math.max(0, x - LABEL_WIDTH));
    return this.range[0] + offset * this.secondsPerPixel;
  }
}

export function barLabel(name: BarName, number: number): string {
  return name.kind === "frame" ? `Frame ${number}` : name.name;
}

export function barFilters(name: BarName, number: number): string[] {
  if (name.kind === "marker") return [];
  if (name.kind === "frame") return [`frame-domain=${name.domain}`, `frame=${number}`];
  return [`${name.kind}=${name.name}`];
}

function isBarFilteredOut(name: BarName, number: number): boolean {
  const kept = filterValues(name.kind);
  return kept.length > 0 && !kept.includes(name.kind === "frame" ? String(number) : name.name);
}

export interface Scene {
  scale: Scale;
  rows: TimelineRow[];
  /** How far all rows but the first are scrolled. */
  top: number;
  height: number;
  drawing?: Drawing;
  selection?: Range;
  filtered?: Range;
}

class Painter {
  readonly scales = new Map<string, string>();

  constructor(
    private readonly pen: Pen,
    private readonly scene: Scene,
  ) {}

  private rect(name: string, left: number, top: number, right: number, bottom: number): void {
    this.pen.fillStyle = colour(name);
    this.pen.fillRect(left, top, right - left, bottom - top);
  }

  private get right(): number {
    return LABEL_WIDTH + this.scene.scale.width;
  }

  /** Fills the area between two levels of each column. */
  private area(name: string, columns: number, levels: (column: number) => [number, number]): void {
    const { drawing, scale } = this.scene;
    if (!drawing) return;
    const left = scale.x(drawing.begin);
    const step = (scale.x(drawing.end) - left) / columns;
    this.pen.beginPath();
    for (let column = 0; column < columns; column++) {
      const [from, to] = levels(column);
      const [x, next] = [Math.round(left + column * step), Math.round(left + (column + 1) * step)];
      if (from !== to) this.pen.rect(x, to, next - x, from - to);
    }
    this.pen.fillStyle = colour(name);
    this.pen.fill();
  }

  private layers(row: TimelineRow, drawn: DrawnTrack, top: number): void {
    const isThread = row.track.kind === "thread";
    const layers = isThread ? LAYERS.map(([name]) => name) : ON_CPU;
    const columns = Math.max(...layers.map((name) => drawn[name]?.length ?? 0));
    const sums = Array.from({ length: columns }, (_, column) =>
      layers.reduce((sum, name) => sum + (drawn[name]?.[column] ?? 0), 0),
    );
    // Samples are a little uneven, so the few highest columns do not set the scale.
    const high = sums.filter(Boolean).sort((a, b) => b - a);
    const cpus = isThread ? 1 : Math.max(1, Math.ceil((high[high.length >> 5] ?? 0) / WHOLE - 0.2));
    const bottom = top + row.chart - 1;
    const y = (level: number) => bottom - Math.min(1, level / (cpus * WHOLE)) * (row.chart - 4);
    const stacked = sums.fill(0);
    for (const name of layers) {
      const values = drawn[name] ?? [];
      this.area(name, values.length, (column) => {
        const below = stacked[column] ?? 0;
        const value = values[column] ?? 0;
        stacked[column] = below + value;
        const isLoneSample = value > 0 && name === "cpu";
        return [y(below), Math.min(y(below + value), isLoneSample ? bottom - 1 : bottom)];
      });
    }
    if (row.track.kind === "all" && columns)
      this.scales.set(row.track.id, `0 to ${cpus} CPU${cpus > 1 ? "s" : ""}`);
  }

  /** All threads share one scale, so that they can be compared. */
  private sums(row: TimelineRow, layer: Layer, counts: number[], top: number): void {
    const peers = this.scene.rows.filter(
      ({ track }) => (track.kind === "all") === (row.track.kind === "all"),
    );
    const most = Math.max(
      ...peers.map(({ track }) =>
        Math.max(1, ...(this.scene.drawing?.tracks[track.id]?.[layer] ?? [])),
      ),
    );
    const bottom = top + row.chart - 1;
    const height = (amount = 0) => amount && Math.max(1, (amount / most) * (row.chart - 4));
    this.area(layer, counts.length, (column) => [bottom, bottom - height(counts[column])]);
  }

  private counter(
    row: TimelineRow,
    lows: (number | null)[],
    highs: (number | null)[],
    top: number,
  ): void {
    const known = [...lows, ...highs].filter((value) => value !== null);
    if (!known.length) return;
    const [least, most] = [Math.min(0, ...known), Math.max(0, ...known)];
    const y = (value: number) =>
      top + row.chart - 2 - ((value - least) / (most - least || 1)) * (row.chart - 6);
    this.area("counter-area", highs.length, (column) => [y(0), y(highs[column] ?? 0)]);
    this.area("counter", highs.length, (column) => {
      const [low, high] = [lows[column], highs[column]];
      return typeof low === "number" && typeof high === "number"
        ? [y(low) + 0.5, y(high) - 1]
        : [0, 0];
    });
    this.scales.set(row.track.id, `${count(least)} to ${count(most)}`);
  }

  private lanes(row: TimelineRow, drawn: DrawnTrack, top: number): void {
    const { pen, scene } = this;
    const alpha = pen.globalAlpha;
    drawn.lanes?.forEach((bars, lane) => {
      const y = top + row.chart + lane * LANE + 1;
      for (const [begin, end, nameIndex, merged, number] of bars) {
        const name = scene.drawing?.names[nameIndex];
        const [left, right] = scene.scale.edges([begin, end]);
        if (!name || end < scene.scale.range[0] || begin > scene.scale.range[1]) continue;
        pen.globalAlpha = isBarFilteredOut(name, number) ? 0.25 : alpha;
        const shade = name.kind === "frame" ? number % 2 : name.id % BAR_COLOURS;
        const width = Math.max(merged > 1 ? 1 : 1.5, right - left - (right - left > 4 ? 1 : 0));
        this.rect(
          name.kind === "marker" ? "text" : `bar-${shade}`,
          left,
          y,
          left + width,
          y + LANE - 1,
        );
        pen.fillStyle = colour("text");
        if (merged === 1)
          writeWithin(pen, barLabel(name, number), left + 4, y + LANE / 2, width - 6);
      }
    });
    pen.globalAlpha = alpha;
  }

  private row(row: TimelineRow, top: number): void {
    const drawn = this.scene.drawing?.tracks[row.track.id];
    this.rect("faint-line", LABEL_WIDTH, top + row.height - 1, this.right, top + row.height);
    if (!drawn) return;
    this.pen.globalAlpha = isFilteredOut(row) ? 0.25 : 1;
    if (drawn.low && drawn.high) this.counter(row, drawn.low, drawn.high, top);
    else if (drawn.events) this.sums(row, "events", drawn.events, top);
    else if (drawn.bytes) this.sums(row, "bytes", drawn.bytes, top);
    else this.layers(row, drawn, top);
    this.lanes(row, drawn, top);
    this.pen.globalAlpha = 1;
  }

  private ruler(): void {
    const { scale } = this.scene;
    const least = TICK_GAP * scale.secondsPerPixel;
    const power = 10 ** Math.floor(Math.log10(least));
    const step = power * ([1, 2, 5].find((factor) => factor * power >= least) ?? 10);
    for (let tick = Math.ceil(scale.range[0] / step); tick * step <= scale.range[1]; tick++) {
      const x = Math.round(scale.x(tick * step));
      this.rect("line", x, 6, x + 1, RULER);
      this.pen.fillStyle = colour("muted");
      const label = moment(tick * step, step);
      if (x + 5 + this.pen.measureText(label).width < this.right)
        this.pen.fillText(label, x + 5, 12);
    }
    this.rect("line", LABEL_WIDTH, RULER - 1, this.right, RULER);
  }

  /** As tall as the share of each column that was paused, since a program may pause very often. */
  private pauses(top: number, height: number): void {
    const paused = this.scene.drawing?.paused ?? [];
    this.area("paused", paused.length, (column) => [
      top + (height * (paused[column] ?? 0)) / WHOLE,
      top,
    ]);
  }

  private ranges(): void {
    const { scale, height, selection, filtered } = this.scene;
    if (filtered) {
      const [left, right] = scale.edges(filtered);
      this.rect("veil", LABEL_WIDTH, RULER, left, height);
      this.rect("veil", right, RULER, this.right, height);
    }
    if (!selection) return;
    const [left, right] = scale.edges(selection);
    this.rect("selection", left, 0, right, height);
    for (const x of [left, right - 1]) this.rect("accent", x, 0, x + 1, height);
  }

  paint(): void {
    const [pinned, ...others] = this.scene.rows;
    this.pen.rect(LABEL_WIDTH, 0, this.scene.scale.width, this.scene.height);
    this.pen.clip();
    for (const row of others) {
      this.pauses(row.top - this.scene.top, row.height);
      this.row(row, row.top - this.scene.top);
    }
    if (pinned) {
      const bottom = pinned.top + pinned.height;
      this.rect("panel", LABEL_WIDTH, 0, this.right, bottom);
      this.pauses(pinned.top, pinned.height);
      this.row(pinned, pinned.top);
      this.rect("line", LABEL_WIDTH, bottom - 1, this.right, bottom);
    }
    this.ruler();
    this.ranges();
  }
}

/** Returns what the height of a row stands for, by the id of its track. */
export function paintTimeline(pen: Pen, scene: Scene): Map<string, string> {
  const painter = new Painter(pen, scene);
  painter.paint();
  return painter.scales;
}
