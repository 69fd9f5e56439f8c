// What lies under the pointer on the timeline, and its tooltip.

import type { Bar, BarName } from "./answers";
import { bytes, count, duration, moment, percent, sentence } from "./format";
import { barFilters, barLabel, LAYERS, ON_CPU, type Scene, WHOLE } from "./timeline_paint";
import { LANE, type TimelineRow } from "./timeline_rows";
import type { Tip } from "./tooltip";

const REACH_PIXELS = 2;

export interface Hit {
  row: TimelineRow;
  time: number;
  bar?: { name: BarName; bar: Bar };
}

export function hitAt({ rows, scale, top, drawing }: Scene, x: number, y: number): Hit | undefined {
  const below = (row: TimelineRow) => (row === rows[0] ? y : y + top) - row.top;
  const row = rows.find((each) => below(each) < each.height);
  if (!row || below(row) < 0) return undefined;
  const time = scale.time(x);
  const lane = drawing?.tracks[row.track.id]?.lanes?.[Math.floor((below(row) - row.chart) / LANE)];
  const within = (reach: number) =>
    lane?.find(([begin, end]) => begin - reach <= time && time <= end + reach);
  const bar = within(0) ?? within(REACH_PIXELS * scale.secondsPerPixel);
  const name = bar && drawing?.names[bar[2]];
  return { row, time, bar: bar && name && { name, bar } };
}

/** The filters for a task's kind and for those inside it: a sample is of its innermost task alone. */
export function nestedFilters({ drawing }: Scene, row: TimelineRow, [begin, end]: Bar): string[] {
  const bars = drawing?.tracks[row.track.id]?.lanes?.flat() ?? [];
  const inside = bars.filter((bar) => bar[0] >= begin && bar[1] <= end);
  const names = inside.flatMap((bar) => drawing?.names[bar[2]] ?? []);
  const tasks = names.filter((name) => name.kind === "task");
  return [...new Set(tasks.flatMap((name) => barFilters(name, 0)))];
}

/** Those for its thread. Ids repeat across the hosts of a job. */
export function threadFilters({ track, process }: TimelineRow): string[] {
  const rank = process?.rank;
  return [`thread-id=${track.tid}`, ...(rank === undefined ? [] : [`rank=${rank}`])];
}

function describeBar(name: BarName, [begin, end, , merged, number]: Bar, step: number): Tip {
  const facts: Tip["facts"] = [["Start", moment(begin, step)]];
  if (end > begin) facts.push([merged > 1 ? "Together" : "Duration", duration(end - begin)]);
  if (name.kind === "frame" && merged === 1 && end > begin)
    facts.push(["Rate", `${(1 / (end - begin)).toFixed(1)} fps`]);
  if (name.domain) facts.push(["Domain", name.domain]);
  const label = barLabel(name, number);
  const title = name.kind === "frame" ? label : `${sentence(name.kind)}: ${label}`;
  if (merged > 1)
    return {
      title: `${title}, the longest of ${count(merged)} here`,
      facts,
      hint: "Zoom in to tell them apart",
    };
  return { title, facts, hint: name.kind === "marker" ? undefined : "Click to filter by it" };
}

export function describeHit({ drawing, scale }: Scene, { row, time, bar }: Hit): Tip | undefined {
  const drawn = drawing?.tracks[row.track.id];
  if (!drawing || !drawn) return undefined;
  if (bar) return describeBar(bar.name, bar.bar, scale.secondsPerPixel);
  const share = (time - drawing.begin) / (drawing.end - drawing.begin);
  const at = <Value>(values?: Value[]) => values?.[Math.floor(share * values.length)];
  const facts: Tip["facts"] = [["Time", moment(time, scale.secondsPerPixel)]];
  for (const [layer, label] of LAYERS) {
    const amount = at(drawn[layer]);
    if (amount === undefined || (!amount && layer !== "cpu")) continue;
    if (layer === "events" || layer === "bytes") {
      facts.push([label, (layer === "bytes" ? bytes : count)(amount)]);
      continue;
    }
    const unit = ON_CPU.includes(layer) ? "CPUs" : "threads";
    const isThread = row.track.kind === "thread";
    facts.push([
      label,
      isThread ? percent(Math.min(100, amount / 10)) : `${(amount / WHOLE).toFixed(2)} ${unit}`,
    ]);
  }
  const object = drawing.names[at(drawn.objects) ?? -1];
  if (object) facts.push(["Waiting for", object.name]);
  const [low, high, paused] = [at(drawn.low), at(drawn.high), at(drawing.paused)];
  if (typeof low === "number" && typeof high === "number")
    facts.push(["Value", low === high ? count(low) : `${count(low)} to ${count(high)}`]);
  if (paused) facts.push(["Paused", percent(paused / 10)]);
  return { title: row.track.name, facts, hint: "Drag to select, Ctrl-scroll to zoom" };
}
