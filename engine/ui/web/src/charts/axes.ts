// The axes of a sweep's parameters, and of its score.

import { isTable, type Json, own, type Point, type ShownSweep } from "../api.ts";
import { metricText, paramsText, shortKey, shortNumber, valueText } from "../format.ts";
import { usualRange } from "./outliers.ts";
import { logTicks, roundTicks } from "./ticks.ts";

export interface Axis {
  label: string;
  /** From 0 at the bottom to 1. Nothing for a parameter or a score that the point does not have. */
  place: (point: Point) => number | undefined;
  ticks: [number, string][];
  /** Its ticks are its values, so none may be left out. */
  isListed?: boolean;
}

/** Of a label's character, in pixels. */
export const letterWidth = 6.6;

const slotBeyond = 0.14;

type Spacing = "listed" | "linear" | "logarithmic";

/** Round numbers from `low` to `high`, or those two if there are too few. */
function ticksBetween(low: number, high: number, spacing: Spacing, areWhole: boolean): number[] {
  const ticks =
    spacing === "logarithmic"
      ? logTicks(Math.log10(low), Math.log10(high)).map((power) => 10 ** power)
      : roundTicks(low, high, 6, Number(areWhole));
  return ticks.length > 1 ? ticks : [low, high].map((end) => Number(end.toPrecision(6)));
}

function axisOf(label: string, points: Point[], read: (point: Point) => Json | undefined, spacing: Spacing): Axis {
  const values = points.map(read).filter((value) => value !== undefined);
  const distinct = [...new Map(values.map((value) => [JSON.stringify(value), value])).values()];
  const numbers = distinct.filter((value) => typeof value === "number").sort((a, b) => a - b);
  const isNumeric = numbers.length === distinct.length;
  let scale: (value: Json) => number;
  let marked: Json[];
  if (isNumeric && numbers.length > 1 && spacing !== "listed") {
    const [low, high] = [numbers[0] ?? 0, numbers.at(-1) ?? 0];
    const warp = spacing === "logarithmic" ? Math.log : Number;
    scale = (value) => (warp(Number(value)) - warp(low)) / (warp(high) - warp(low));
    marked = ticksBetween(low, high, spacing, numbers.every(Number.isInteger));
  } else {
    const sorted = isNumeric ? numbers : distinct.sort((a, b) => valueText(a).localeCompare(valueText(b)));
    const order = sorted.map((value) => JSON.stringify(value));
    scale = (value) => (order.length > 1 ? order.indexOf(JSON.stringify(value)) / (order.length - 1) : 0.5);
    marked = sorted.filter((_, index) => index % Math.ceil(sorted.length / 12) === 0);
  }
  const text = (value: Json) =>
    typeof value === "number"
      ? shortNumber(value, spacing === "listed" ? 4 : 8)
      : valueText(value).replace(/^(.{20}).{2,}(.{20})$/su, "$1…$2");
  return {
    label,
    place: (point) => {
      const value = read(point);
      return value === undefined ? undefined : scale(value);
    },
    ticks: marked.map((value) => [scale(value), text(value)]),
    isListed: !isNumeric || spacing === "listed",
  };
}

export function parameterAxes(sweep: ShownSweep): Axis[] {
  const points = sweep.leaderboard;
  const keys = [...new Set(points.flatMap(({ params }) => Object.keys(params)))];
  const declared = isTable(sweep.settings.parameters) ? sweep.settings.parameters : {};
  const spacingOf = (range?: Json): Spacing =>
    isTable(range) && "min" in range ? (range.log === true ? "logarithmic" : "linear") : "listed";
  return keys.map((key) =>
    axisOf(shortKey(key, keys), points, ({ params }) => own(params, key), spacingOf(declared[key])),
  );
}

/** A score that has blown up, and a failure, are placed beyond the worst end. */
export function scoreAxis(sweep: ShownSweep): Axis {
  const scores = sweep.leaderboard.flatMap(({ mean }) => mean ?? []);
  const [low, high] = scoreRange(sweep) ?? [Math.min(...scores), Math.max(...scores)];
  const isUsual = ({ mean }: Point) => mean !== null && mean >= low && mean <= high;
  const axis = axisOf(
    sweep.monitor ?? "",
    sweep.leaderboard.filter(isUsual),
    ({ mean }) => mean ?? undefined,
    "linear",
  );
  const beyond = [
    ...(scores.some((score) => score < low || score > high) ? [sweep.mode === "max" ? "far less" : "far more"] : []),
    ...(sweep.leaderboard.some(hasFailed) ? ["failed"] : []),
  ];
  const room = 1 - slotBeyond * beyond.length;
  const fromBest = (share: number) => (sweep.mode === "max" ? 1 - share : share);
  const squeezed = (share: number) => fromBest(fromBest(share) * room);
  const slot = (index: number) => fromBest(room + slotBeyond * (index + 1));
  const ticks: Axis["ticks"] = [
    ...axis.ticks.map(([share, label]): [number, string] => [squeezed(share), label]),
    ...beyond.map((label, index): [number, string] => [slot(index), label]),
  ];
  const place = (point: Point) => {
    if (hasFailed(point)) return slot(beyond.length - 1);
    return point.mean === null ? undefined : isUsual(point) ? squeezed(axis.place(point) ?? 0) : slot(0);
  };
  return { label: axis.label, place, ticks };
}

/** Without the scores that are far worse than the rest. One that is far better is what the sweep is for. */
export function scoreRange({ leaderboard, mode }: ShownSweep): [number, number] | undefined {
  const scores = leaderboard.flatMap(({ mean }) => mean ?? []);
  const usual = usualRange(scores);
  return usual && (mode === "max" ? [usual[0], Math.max(...scores)] : [Math.min(...scores), usual[1]]);
}

export function hasFailed({ state }: Point): boolean {
  return ["failed", "diverged", "infeasible"].includes(state);
}

export function outcomeText(point: Point): string {
  return hasFailed(point) ? `${point.state}: ${point.message}` : metricText(point.mean);
}

export function pointText(point: Point): string {
  return `Trial ${point.point}, ${outcomeText(point)}\n${paramsText(point.params)}`;
}
