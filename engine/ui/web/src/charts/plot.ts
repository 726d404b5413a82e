// Sets up uPlot.

import uPlot from "uplot";
import { countText, durationText, metricText, shortNumber } from "../format.ts";
import { logTicks } from "./ticks.ts";

export interface Series {
  label: string;
  color: string;
  /** "trail" is for an epoch that is under way, and "raw" for a curve that has a "smooth" one over it. */
  look: "line" | "trail" | "raw" | "smooth" | "dots" | "steps";
  x: number[];
  y: (number | null)[];
  /** What the tooltip says of each point, in place of its y. */
  texts?: string[];
}

export type Range = [number, number];

export interface Drawing {
  series: Series[];
  /** What x counts. */
  unit: string;
  isLogarithmic?: boolean;
  range?: Range;
  /** Of y. What lies beyond is off the chart. */
  limits?: Range;
  /** The labels of y, where some of its places stand for no number. */
  marks?: [number, string][];
  onZoom?: (range?: Range) => void;
}

// Points get dots if they are this many pixels apart, or if there is no line to see.
const roomForDots = 24;

/** The index of the point nearest to `x`, if the series reaches that far. */
function nearest(series: Series, x: number): number | undefined {
  const after = series.x.findIndex((value) => value >= x);
  if (after <= 0) return series.x[after] === x ? after : undefined;
  if (series.look === "steps") return series.x[after] === x ? after : after - 1;
  if (series.look === "dots") return series.x[after] === x ? after : undefined;
  return (series.x[after] ?? 0) - x <= x - (series.x[after - 1] ?? 0) ? after : after - 1;
}

function element(tag: string, text = "", className = ""): HTMLElement {
  return Object.assign(document.createElement(tag), { textContent: text, className });
}

export function placeText(x: number, unit: string): string {
  return unit === "time" ? `time ${durationText(x)}` : `${unit} ${countText(Number(x.toFixed(2)))}`;
}

function showTip(plot: uPlot, tip: HTMLElement, { series, unit }: Drawing): void {
  const { idx, left = 0 } = plot.cursor;
  const x = idx === null || idx === undefined ? undefined : plot.data[0][idx];
  tip.hidden = x === undefined;
  if (x === undefined) return;
  tip.replaceChildren(element("header", placeText(x, unit)));
  const shown = new Set<string>();
  for (const one of series) {
    const index = nearest(one, x);
    if (index === undefined || one.look === "smooth" || shown.has(one.label)) continue;
    shown.add(one.label);
    const swatch = element("span", "", "swatch");
    swatch.style.background = one.color;
    // A sparse or thinned curve may have no point here.
    const place = one.look === "steps" ? x : (one.x[index] ?? x);
    const value = element("b", one.texts?.[index] ?? metricText(one.y[index]));
    tip.append(
      swatch,
      element("span", one.label),
      value,
      element("small", place === x ? "" : `at ${placeText(place, unit)}`),
    );
  }
  tip.style.left = `${left > plot.over.clientWidth / 2 ? left - tip.offsetWidth - 12 : left + 12}px`;
}

function styleOf({ color, look }: Series, xs: () => number[]): uPlot.Series {
  const line = { stroke: color, width: 1.75, points: { show: false } };
  if (look === "trail") return { ...line, width: 1.25, dash: [3, 3] };
  if (look === "raw") return { ...line, width: 1, alpha: 0.3 };
  if (look === "smooth") return line;
  if (look === "steps") return { ...line, paths: uPlot.paths.stepped?.({ align: 1 }) };
  const isSparse = (plot: uPlot) =>
    plot.valToPos(xs().at(-1) ?? 0, "x") - plot.valToPos(xs()[0] ?? 0, "x") >= roomForDots * (xs().length - 1);
  const points = {
    show: (plot: uPlot) => look === "dots" || isSparse(plot),
    fill: color,
    stroke: color,
    width: 0,
  };
  return look === "dots"
    ? { stroke: color, paths: () => null, points: { ...points, size: 6 } }
    : { ...line, points: { ...points, size: 5 } };
}

/** uPlot draws nothing for numbers like those of a run that diverges, so it is given tame ones. */
function taming({ series, isLogarithmic, limits }: Drawing) {
  if (isLogarithmic) return { to: (y: number) => (y > 0 ? Math.log10(y) : null), from: (y: number) => 10 ** y };
  const largest = Math.max(
    ...(limits ? [limits] : series.map(({ y }) => y)).map((y) => Math.max(...y.map((value) => Math.abs(value ?? 0)))),
  );
  const [low, high] = limits ?? [Number.NEGATIVE_INFINITY, Number.POSITIVE_INFINITY];
  const within = (y: number) => Math.min(Math.max(y, low - 10 * (high - low)), high + 10 * (high - low));
  const unit = largest > 1e9 || (largest < 1e-6 && largest > 1e-300) ? 10 ** Math.floor(Math.log10(largest)) : 1;
  return { to: (y: number) => within(y) / unit, from: (y: number) => y * unit };
}

function padded(low: number | null, high: number | null, least: number): uPlot.Range.MinMax {
  if (low === null || high === null) return [null, null];
  const margin = Math.max((high - low) * 0.06, least);
  return [low - margin, high + margin];
}

export function dataOf(drawing: Drawing): uPlot.AlignedData {
  const { to } = taming(drawing);
  const tables = drawing.series.map(
    ({ x, y }): uPlot.AlignedData => [x, y.map((value) => (value === null ? null : to(value)))],
  );
  return tables.length === 0 ? [[]] : uPlot.join(tables);
}

/** It is made anew when the series' looks change, and otherwise follows `now()` through `setData`. */
export function makePlot(box: HTMLElement, width: number, height: number, now: () => Drawing): uPlot {
  const style = getComputedStyle(box);
  const axis: uPlot.Axis = {
    stroke: style.getPropertyValue("--faint"),
    font: `11px ${style.fontFamily}`,
    grid: { stroke: style.getPropertyValue("--grid"), width: 1 },
    ticks: { show: false },
    gap: 6,
  };
  const tip = element("div", "", "tip");
  tip.hidden = true;
  const wholeSteps = [...Array(10).keys()].flatMap((power) => [1, 2, 5].map((step) => step * 10 ** power));
  const timeSteps = [
    0.01,
    0.02,
    0.05,
    0.1,
    0.2,
    0.5,
    1,
    2,
    5,
    15,
    30,
    60,
    120,
    300,
    900,
    1800,
    ...wholeSteps.map((hours) => hours * 3600),
  ];
  const isTime = now().unit === "time";
  const countOf = (x: number) => (x >= 1e6 ? `${x / 1e6}M` : x >= 1e4 && x % 100 === 0 ? `${x / 1e3}k` : String(x));
  const xText = isTime ? (x: number) => (x < 10 ? `${shortNumber(x)}s` : durationText(x)) : countOf;
  const plot = new uPlot(
    {
      width,
      height,
      padding: [8, 16, 0, 0],
      legend: { show: false },
      pxAlign: 0,
      cursor: {
        y: false,
        points: { size: 7 },
        hover: { prox: 12 },
        drag: { x: Boolean(now().onZoom), setScale: false },
      },
      scales: {
        x: {
          time: false,
          range: (_, min, max) =>
            now().range ??
            (isTime ? [0, max || 1] : max - min >= 1 ? [min, max] : [Math.ceil(max) - 1, Math.ceil(max)]),
        },
        y: {
          range: (_, min, max) => {
            const { isLogarithmic, limits } = now();
            if (isLogarithmic) return padded(min, max, 0.01);
            const [low = min, high = max] = limits?.map(taming(now()).to) ?? [];
            return padded(low, high, low === high ? Math.abs(max) / 10 || 1 : 0);
          },
        },
      },
      axes: [
        {
          ...axis,
          size: 26,
          space: 56,
          incrs: isTime ? timeSteps : wholeSteps,
          grid: { show: false },
          values: (_, ticks) => ticks.map(xText),
        },
        {
          ...axis,
          size: (_, labels) => Math.max(54, ...(labels ?? []).map((label) => 6.6 * label.length + 12)),
          ...(now().isLogarithmic && { splits: (_, __, min, max) => logTicks(min, max) }),
          ...(now().marks && { splits: () => (now().marks ?? []).map(([y]) => taming(now()).to(y) ?? 0) }),
          values: (_, ticks) =>
            now().marks?.map(([, label]) => label) ??
            ticks.map(taming(now()).from).map((y) => shortNumber(y, now().isLogarithmic ? 5 : 7)),
        },
      ],
      series: [{}, ...now().series.map((one, index) => styleOf(one, () => now().series[index]?.x ?? []))],
      hooks: {
        setCursor: [(self) => showTip(self, tip, now())],
        setSelect: [
          (self) => {
            const { left, width: selected } = self.select;
            const [from, to] = [self.posToVal(left, "x"), self.posToVal(left + selected, "x")];
            if (selected > 4) now().onZoom?.([Math.floor(from), Math.ceil(to)]);
            self.setSelect({ left: 0, top: 0, width: 0, height: 0 }, false);
          },
        ],
      },
    },
    dataOf(now()),
    box,
  );
  plot.over.append(tip);
  plot.over.addEventListener("dblclick", () => now().onZoom?.());
  return plot;
}
