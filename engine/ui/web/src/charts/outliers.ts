import type { Range } from "./plot.ts";

const reach = 10;

/** The highest of `values` that has not blown up. Values as high as most of `starts` are always usual. */
function usualTop(values: number[], starts: number[]): number {
  const quantile = (all: number[], share: number) =>
    all.toSorted((a, b) => a - b)[Math.floor((all.length - 1) * share)];
  const high = Math.max(
    quantile(values, starts.length > 0 ? 0.5 : 0.75) ?? 0,
    quantile(starts, 0.5) ?? Number.NEGATIVE_INFINITY,
  );
  const spread = Math.max(high - (quantile(values, 0.1) ?? 0), 0.1 * Math.abs(high));
  return Math.max(...values.filter((value) => spread === 0 || value <= high + reach * spread));
}

/** The range that shows all but the blown-up few, if there are such. `starts` are the first values of curves. */
export function usualRange(values: number[], starts: number[] = []): Range | undefined {
  const negated = (all: number[]) => all.map((value) => -value);
  const [low, high] = [-usualTop(negated(values), negated(starts)), usualTop(values, starts)];
  return low < high && values.some((value) => value < low || value > high) ? [low, high] : undefined;
}
