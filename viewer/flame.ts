// Draws a flame graph, with the root at the top.

import type { Box, BoxName, FlameGraph } from "./answers";
import { dispatchKey, legend } from "./dom";
import { bytes, count, hash, percent, seconds } from "./format";
import { type Pen, Surface, writeWithin } from "./surface";
import { colour, isDark } from "./theme";
import { hideTip, showTip, type Tip } from "./tooltip";

const ROW = 20;
const MARGIN = 14;
const TOP = 4;
const [ID, NAME, DEPTH, OFFSET, TOTAL, SELF] = [0, 1, 2, 3, 4, 5] as const;
const ORIGINS = {
  user: { label: "Your code", hue: 16, saturation: 88 },
  system: { label: "System libraries", hue: 198, saturation: 42 },
  kernel: { label: "Kernel", hue: 130, saturation: 34 },
};

export function flameLegend(): HTMLElement {
  return legend(Object.entries(ORIGINS).map(([origin, { label }]) => [`box-${origin}`, label]));
}

function colourOf(name: BoxName, isSearching: boolean): string {
  if (name.matches) return colour("match");
  if (!name.origin || isSearching) return colour("box-plain");
  const variety = hash(name.label);
  const { hue, saturation } = ORIGINS[name.origin];
  const lightness = (isDark() ? 31 : 72) + (variety % 9);
  const dimmed = saturation * (isDark() ? 0.72 : 1);
  return `hsl(${hue + ((variety >> 4) % 22)} ${dimmed}% ${lightness}%)`;
}

export interface FlameActions {
  zoom(id: string): void;
  openSource?(name: string): void;
}

export class Flame {
  private readonly surface = new Surface("Flame graph", (pen) => this.paint(pen));
  readonly element = this.surface.element;
  private graph?: FlameGraph;
  private zoomed?: Box;
  private pointed?: Box;
  private isSearching = false;

  constructor(private readonly actions: FlameActions) {
    const { canvas } = this.surface;
    this.element.classList.add("flame");
    canvas.onpointermove = (event) => this.point(this.boxAt(event), event.clientX, event.clientY);
    canvas.onpointerleave = () => this.point(undefined);
    canvas.onclick = (event) => this.choose(this.boxAt(event), event.shiftKey);
    this.element.onkeydown = (event) =>
      dispatchKey(event, {
        ArrowUp: () => this.move(-1, 0),
        ArrowDown: () => this.move(1, 0),
        ArrowLeft: () => this.move(0, -1),
        ArrowRight: () => this.move(0, 1),
        Enter: () => this.choose(this.pointed, event.shiftKey),
        Escape: () => actions.zoom(""),
      });
  }

  /** Returns how tall it is. */
  show(graph: FlameGraph, zoom: string, isSearching: boolean): number {
    this.graph = graph;
    this.isSearching = isSearching;
    this.zoomed = graph.boxes.find((box) => box[ID] === zoom);
    this.pointed = graph.boxes.find((box) => box[ID] === this.pointed?.[ID]);
    const depth = graph.boxes.reduce((most, box) => Math.max(most, box[DEPTH]), 0);
    const height = (depth + 1) * ROW + 2 * TOP;
    this.surface.setContentHeight(height);
    this.surface.repaint();
    return height;
  }

  private choose(box: Box | undefined, wantsSource: boolean): void {
    if (!box) return;
    hideTip();
    const name = this.graph?.names[box[NAME]]?.function;
    if (wantsSource && name) this.actions.openSource?.(name);
    else this.actions.zoom(box[DEPTH] || box[TOTAL] < (this.graph?.whole ?? 0) ? box[ID] : "");
  }

  private edges(box: Box): [left: number, right: number] {
    const [start, length] = this.zoomed
      ? [this.zoomed[OFFSET], this.zoomed[TOTAL]]
      : [0, this.graph?.whole ?? 1];
    const place = (amount: number) =>
      MARGIN +
      Math.min(1, Math.max(0, (amount - start) / length)) * (this.surface.width - 2 * MARGIN);
    return [place(box[OFFSET]), place(box[OFFSET] + box[TOTAL])];
  }

  private find(depth: number, x: number): Box | undefined {
    return this.graph?.boxes.find((box) => {
      if (box[DEPTH] !== depth) return false;
      const [left, right] = this.edges(box);
      return left <= x && x < right;
    });
  }

  private boxAt(event: MouseEvent): Box | undefined {
    const [x, y] = this.surface.pointOf(event);
    return this.find(Math.floor((y + this.surface.top - TOP) / ROW), x);
  }

  private move(down: number, across: number): void {
    const from = this.pointed;
    let box = from ? this.find(from[DEPTH] + down, this.edges(from)[0]) : this.find(0, MARGIN);
    if (from && across) {
      const row = this.graph?.boxes.filter((other) => {
        const [left, right] = this.edges(other);
        return other[DEPTH] === from[DEPTH] && (right - left >= 1 || other === from);
      });
      box = row?.[row.indexOf(from) + across];
    }
    if (!box) return;
    const y = TOP + box[DEPTH] * ROW;
    this.element.scrollTop = Math.max(Math.min(this.surface.top, y), y + ROW - this.surface.height);
    const corner = this.element.getBoundingClientRect();
    this.point(box, corner.left + this.edges(box)[0], corner.top + y - this.surface.top + ROW / 2);
  }

  private point(box: Box | undefined, x?: number, y?: number): void {
    showTip(box && this.describe(box), x, y);
    this.surface.canvas.style.cursor = box ? "pointer" : "";
    if (box === this.pointed) return;
    this.pointed = box;
    this.surface.repaint();
  }

  spellAmount(amount: number): string {
    const whole = this.graph?.whole || 1;
    const spellings = { count, bytes, ns: (ns: number) => seconds(ns / 1e9, whole / 1e9) };
    const figure = spellings[this.graph?.unit ?? "ns"](amount);
    return `${figure} (${percent((100 * amount) / whole)})`;
  }

  private describe(box: Box): Tip {
    const name = this.graph?.names[box[NAME]];
    const facts: Tip["facts"] = [
      [`${this.graph?.metric}: total`, this.spellAmount(box[TOTAL])],
      [`${this.graph?.metric}: self`, this.spellAmount(box[SELF])],
    ];
    if (name?.module) facts.push(["Module", name.module]);
    const hasSource = name?.function && this.actions.openSource;
    const hint = `Click to zoom${hasSource ? ", Shift-click for the source" : ""}`;
    return { title: name?.label ?? "", facts, hint };
  }

  private paint(pen: Pen): void {
    if (!this.graph) return;
    const { names, boxes } = this.graph;
    const { top, height } = this.surface;
    pen.font = `12px ${colour("font")}`;
    for (const box of boxes) {
      const y = TOP + box[DEPTH] * ROW - top;
      const [left, right] = this.edges(box);
      const name = names[box[NAME]];
      if (y < -ROW || y > height || right - left < 0.25 || !name) continue;
      const width = right - left > 2 ? right - left - 1 : right - left;
      pen.globalAlpha = this.zoomed && box[DEPTH] < this.zoomed[DEPTH] ? 0.5 : 1;
      pen.fillStyle = colourOf(name, this.isSearching);
      pen.fillRect(left, y, width, ROW - 1);
      pen.fillStyle = pen.strokeStyle = colour("text");
      writeWithin(pen, name.label, left + 5, y + ROW / 2, width - 8);
      if (box === this.pointed) pen.strokeRect(left + 0.5, y + 0.5, width - 1, ROW - 2);
    }
  }
}
