// What the server answers. docs/viewer.md describes the routes.

/** A bare number is a count, and null is unknown. A duration is the length of one task or call. */
export type Cell =
  | null
  | string
  | number
  | { seconds: number }
  | { duration: number }
  | { bytes: number }
  | { percent: number }
  | { ratio: number };

export interface Column {
  header: string;
  name: string;
  key: boolean;
  /** It holds what the report adds up: CPU time, or whatever stands in its place. */
  lead?: boolean;
}

export interface Row {
  cells: Cell[];
  id?: string;
  depth?: number;
  label?: string;
  open?: boolean;
  filters?: string[];
  function?: string;
  file?: string;
  line?: number;
  /** In a listing, "(file:line)" for each line that the row is code of, the innermost first. */
  places?: string;
  /** Of a heading in the summary: how many of its items were left out. */
  omitted?: number;
}

export interface Reported {
  command: string;
  warnings: string[];
}

export interface Report extends Reported {
  columns: Column[];
  choices: string[];
  rows: Row[];
  omitted: number;
  /** What is counted in place of CPU time. */
  event?: string;
  /** For each result. */
  totals: Cell[];
}

export interface BoxName {
  label: string;
  matches: boolean;
  function?: string;
  module?: string;
  origin?: "user" | "system" | "kernel";
}

export type Box = [
  id: string,
  name: number,
  depth: number,
  offset: number,
  total: number,
  self: number,
];

export interface FlameGraph extends Reported {
  metric: string;
  unit: "ns" | "count" | "bytes";
  whole: number;
  matched?: number;
  names: BoxName[];
  boxes: Box[];
}

export interface Result {
  path: string;
  program: string;
  analysis: string;
  elapsed: number;
  version: number;
  state: "running" | "paused" | "unreachable" | "ended";
  reports: string[];
  metrics: string[];
  /** The values of -event, the usual one first. */
  measures: string[];
}

export interface Results {
  results: Result[];
  keys: { name: string; header: string; code: boolean }[];
}

export interface Track {
  id: string;
  kind: "all" | "marks" | "frames" | "counter" | "process" | "thread";
  name: string;
  total: Cell;
  lanes: number;
  undrawn?: number;
  pid?: number;
  rank?: number;
  tid?: number;
  threads?: Track[];
}

export type Layer = "cpu" | "events" | "bytes" | "unsampled" | "preempted" | "wait";

export interface Tracks {
  tracks: Track[];
  layers: (Layer | "paused")[];
  omitted: number;
}

export interface BarName {
  /** The same in every answer. */
  id: number;
  kind: "task" | "frame" | "region" | "marker" | "mark" | "sync-object";
  name: string;
  domain: string;
}

export type Bar = [begin: number, end: number, name: number, count: number, number: number];

/** Layers are in thousandths of each column, but events and bytes are sums. */
export interface DrawnTrack extends Partial<Record<Layer, number[]>> {
  lanes?: Bar[][];
  /** The name of what a thread waited for in each column. */
  objects?: (number | null)[];
  low?: (number | null)[];
  high?: (number | null)[];
}

export interface Drawing {
  begin: number;
  end: number;
  paused?: number[];
  names: BarName[];
  tracks: Record<string, DrawnTrack>;
}
