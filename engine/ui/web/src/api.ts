// What the control socket gives: see docs/socket.md and docs/commands.md.

export const states = ["running", "queued", "paused", "completed", "stopped", "pruned", "failed"] as const;
export type State = (typeof states)[number];
export type Json = null | boolean | number | string | Json[] | { [key: string]: Json };
export type Table = { [key: string]: Json };
/** A number that is not finite is null. */
export type Metrics = Record<string, number | null>;

export interface MemoryFigures {
  measured: number | null;
  reserved: number | null;
  peak: number | null;
}

export interface Run {
  id: number;
  kind: string;
  name: string;
  tags: string[];
  note: string;
  sweep: string | null;
  point: number | null;
  after: string[];
  can_resume: boolean;
  cleaned: boolean;
  seed: number | null;
  state: State;
  reason: string;
  message: string;
  warning: string | null;
  devices: string[];
  slurm: { job: string | null; node: string | null } | null;
  attempts: number;
  epoch: number;
  epochs: number;
  step: number;
  batch: number;
  steps_per_epoch: number;
  step_time: number;
  progress: number | null;
  seconds: number;
  params: Table;
  metrics: Metrics;
  /** How many more reports of metrics than epochs it has had. Its curves go by reports. */
  extra_reports: number;
  /** Rows of metrics by step. */
  logged: number;
  workdir: string | null;
  attached: { what: string; resumes: boolean } | null;
  monitor: string | null;
  mode: "min" | "max" | null;
  best: { epoch: number; metrics: Metrics } | null;
  memory: MemoryFigures & { host?: MemoryFigures };
  submitted_at: number;
  dir: string;
  experiment?: Table;
  settings?: Table;
  /** Each `engine set`, with the step from which it held. */
  changes?: { key: string; value: number; step: number | null }[];
}

export interface ShownRun extends Run {
  experiment: Table;
  settings: Table;
  provenance: Table;
  events: { time: number; kind: string; message: string; step: number }[];
}

export interface RunPage {
  runs: Run[];
  total: number;
  counts: Partial<Record<State, number>>;
}

export interface Sweep {
  id: string;
  name: string;
  state: State;
  reason: string;
  message: string;
  settings: Table;
  note: string;
  trials: { planned: number | null; made: number; ended: number };
  seconds: number;
  submitted_at: number;
}

export interface Point {
  point: number;
  state: string;
  /** Why it was pruned, or has no score. */
  message: string;
  params: Table;
  mean: number | null;
  std: number;
  scored: number;
  scores: (number | null)[];
  constrained: Record<string, number | null>;
  runs: number[];
  epochs: number;
}

export interface ShownSweep extends Sweep {
  monitor: string | null;
  mode: "min" | "max";
  points: Record<string, number>;
  leaderboard: Point[];
  improvements: { point: number; mean: number }[];
  importance: Record<string, number>;
  objectives: { monitor: string; mode: "min" | "max" }[];
  constraints: string[];
  front?: Point[];
  epochs_spent: number;
  /** Whether all its running trials could. */
  can_resume: boolean;
  noise: { runner_up: Point; gap: number; margin: number; from: "repeats" | "curves"; within: boolean } | null;
}

export interface Holder {
  owner: string | null;
  kind: "engine" | "program";
  bytes: number;
  waiting: boolean;
}

export interface Device {
  name: string;
  model: string;
  total: number;
  budget: number;
  reserved: number;
  held_by_others: number;
  slots: number;
  has_fixed_slots: boolean;
  holders: Holder[];
  problems: string[];
  utilization: number | null;
  runs: number[];
  closed: string | null;
}

export interface Holding {
  run: number;
  name: string;
  devices: string[];
  bytes: number;
  /** The most that the run had used by its end. */
  used: number;
  /** It had been given room in which to be measured. */
  measuring: boolean;
  from: number;
  to: number | null;
}

export type Curves = Record<
  string,
  { epochs?: number[]; steps?: number[]; seconds?: number[]; values: (number | null)[] }
>;

export interface RunFile {
  path: string;
  size: number;
  stamp: string;
  is_image: boolean;
}

export type Action = "stop" | "early-stop" | "pause" | "resume";

export interface Answers extends Record<Action, unknown> {
  find: RunPage;
  sweeps: { sweeps: Sweep[]; total: number };
  show: ShownRun | ShownSweep;
  curves: Curves;
  holdings: Holding[];
  devices: Device[];
  // The rest are `engine ui`'s own.
  note: unknown;
  /** It has no text if `stamp` is the one that was sent. */
  log: { stamp: string; text?: string; whole?: boolean };
  files: { files: RunFile[]; whole: boolean };
  file: { image?: string; text?: string; whole?: boolean };
  /** Null if the code differs, and was not kept. */
  code: { file: string; change: string; patch: string }[] | null;
}

export interface Message {
  id?: number;
  result?: unknown;
  error?: { message: string };
  event?: string;
  message?: string;
  run?: Run;
  metrics?: Metrics;
}

export function isTable(value: Json | undefined): value is Table {
  return typeof value === "object" && value !== null && !Array.isArray(value);
}

/** Users name metrics and keys, and may name one "constructor". */
export function own<T>(table: Record<string, T>, key: string): T | undefined {
  return Object.hasOwn(table, key) ? table[key] : undefined;
}
