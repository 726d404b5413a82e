// What the event stream has said since the page connected.

import type { Message, Metrics, Run } from "./api.ts";

export interface Sample {
  /** With the fraction of the epoch under way. */
  epoch: number;
  metrics: Metrics;
}

const mostSamples = 200;
const latest = new Map<number, { run: Run; samples: Sample[] }>();

/** Counters, for queries to depend on. */
export const news = {
  /** Runs and sweeps that came, went, or changed their state or reservation. */
  moves: 0,
  epochs: 0,
};

export function forget(): void {
  latest.clear();
}

export function hear({ event, run, metrics }: Message): void {
  const before = run && latest.get(run.id);
  const hasMoved =
    before?.run.state !== run?.state ||
    before?.run.attempts !== run?.attempts ||
    before?.run.memory.reserved !== run?.memory.reserved;
  if (hasMoved || (event !== "progress" && event !== "epoch")) news.moves++;
  if (!run) return;
  if (before?.run.epoch !== run.epoch || event === "epoch") news.epochs++;
  let samples = before?.run.epoch === run.epoch && run.state === "running" ? before.samples : [];
  const epoch = run.epoch + run.batch / run.steps_per_epoch;
  if (metrics && run.batch > 0 && Number.isFinite(epoch)) {
    samples = samples.filter((sample, index) => sample.epoch < epoch && (samples.length < mostSamples || index % 2));
    samples.push({ epoch, metrics });
  }
  latest.set(run.id, { run, samples });
}

/** A run from an answer, brought up to date. */
export function fresh<T extends Run>(run: T): T {
  const known = latest.get(run.id);
  return known ? { ...run, ...known.run } : run;
}

export function samplesOf(run: Run): Sample[] {
  return latest.get(run.id)?.samples ?? [];
}

/** The last epoch's, with those of the epoch under way on top. */
export function metricsOf(run: Run): Metrics {
  return { ...run.metrics, ...samplesOf(run).at(-1)?.metrics };
}
