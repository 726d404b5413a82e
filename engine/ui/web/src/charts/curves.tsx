import { useRef } from "preact/hooks";
import { type Curves, own, type Run } from "../api.ts";
import { type Colors, usualColor } from "../colors.ts";
import { ask } from "../connection.ts";
import { metricText } from "../format.ts";
import { useLoaded } from "../hooks.ts";
import { metricsOf, samplesOf } from "../live.ts";
import { Card, Choice, Problem, Swatch } from "../parts/basics.tsx";
import { MetricChooser, shownMetrics } from "../parts/metric-chooser.tsx";
import { amend, setting } from "../route.ts";
import { Chart } from "./chart.tsx";
import { usualRange } from "./outliers.ts";
import type { Range, Series } from "./plot.ts";

const scales = ["epoch", "step", "time"] as const;
type Scale = (typeof scales)[number];

/** A curve of up to this many points is not thinned. */
const longestWhole = 2000;

function zoom(): Range | undefined {
  const [from = 0, to = 0] = setting("epochs").split("-").map(Number);
  return Number.isSafeInteger(from) && Number.isSafeInteger(to) && to > from ? [from, to] : undefined;
}

/** Unless it is chosen: for scripts that log between their reports, and for runs of one epoch. */
function scaleFor(runs: Run[]): Scale {
  const suits = (run: Run) => run.logged > run.epoch + run.extra_reports && (run.workdir !== null || run.epochs === 1);
  return scales.find((scale) => scale === setting("by")) ?? (runs.length > 0 && runs.every(suits) ? "step" : "epoch");
}

/** Asks again only for the runs that have gone further. */
function useCurves(runs: Run[], by: Scale, zoomed?: Range) {
  const [steps, seconds] = [by === "step", by === "time"];
  const range = seconds ? undefined : zoomed;
  const known = useRef(new Map<number, { version: string; curves: Curves }>());
  const versionOf = (run: Run) =>
    `${run.epoch} ${run.extra_reports} ${run.attempts} ${range} ${by} ${steps && run.logged}`;
  const load = async () => {
    const entries = runs.map(async (run) => {
      const [version, before] = [versionOf(run), known.current.get(run.id)];
      if (before?.version === version) return [run.id, before] as const;
      const within = range && { from: Math.max(range[0], steps ? 0 : 1), to: range[1] };
      const rows = Math.max(run.epoch + run.extra_reports, steps ? run.logged : 0);
      const buckets = rows <= longestWhole ? longestWhole : undefined;
      const curves = await ask("curves", { targets: [String(run.id)], steps, seconds, buckets, ...within });
      return [run.id, { version, curves }] as const;
    });
    known.current = new Map(await Promise.all(entries));
    return { by, byRun: known.current };
  };
  return useLoaded([runs.map(({ id }) => id), by, range], load, runs.map(versionOf).join(), 200);
}

/** An exponential moving average, corrected for its start, as TensorBoard's is. */
function smoothed(values: (number | null)[], weight: number): (number | null)[] {
  let [sum, total] = [0, 0];
  return values.map((value) => {
    if (value === null) return null;
    [sum, total] = [weight * sum + value, weight * total + 1];
    return sum / total;
  });
}

function smoothing(): number {
  return Math.min(Math.max(Number(setting("smooth")) || 0, 0), 0.99);
}

function seriesOf(run: Run, curves: Curves, metric: string, label: string, color: string, by: Scale): Series[] {
  const { epochs = [], steps, seconds, values } = own(curves, metric) ?? { values: [] };
  const curve: Series = { label, color, look: "line", x: seconds ?? steps ?? epochs, y: values };
  const lines: Series[] =
    smoothing() > 0 && values.length > 1
      ? [
          { ...curve, look: "raw" },
          { ...curve, look: "smooth", y: smoothed(values, smoothing()) },
        ]
      : [curve];
  if (run.state !== "running" || by !== "epoch" || run.extra_reports > 0) return lines;
  const samples = samplesOf(run).filter(
    ({ epoch, metrics }) => Object.hasOwn(metrics, metric) && epoch > (epochs.at(-1) ?? 0),
  );
  // Not from the edge of a zoomed stretch.
  const joins = !zoom() || epochs.at(-1) === run.epoch;
  const x = [...(joins ? epochs.slice(-1) : []), ...samples.map(({ epoch }) => epoch)];
  const y = [...(joins ? values.slice(-1) : []), ...samples.map(({ metrics }) => metrics[metric] ?? null)];
  return [...lines, { label, color, look: "trail", x, y }];
}

interface Props {
  title: string;
  runs: Run[];
  /** Without them, there is one run, and each metric shares a chart with its `val_` twin. */
  colors?: Colors;
  most?: number;
  /** More metrics to choose from. */
  others?: string[];
}

function Controls({ by }: { by: Scale }) {
  return (
    <>
      {zoom() && (
        <button type="button" class="chip" onClick={() => amend({ epochs: "" })}>
          Reset zoom
        </button>
      )}
      <label class="slider">
        Smoothing
        <input
          type="range"
          min={0}
          max={0.99}
          step={0.01}
          value={smoothing()}
          onInput={({ currentTarget }) => amend({ smooth: Number(currentTarget.value) })}
        />
      </label>
      <div class="segments">
        {scales.map((scale) => (
          <button
            key={scale}
            type="button"
            class="chip"
            aria-label={`By ${scale}`}
            aria-pressed={scale === by}
            onClick={() => amend({ by: scale, epochs: "" })}
          >
            {scale}
          </button>
        ))}
      </div>
      <Choice name="scale" value="log" toggles>
        Log scale
      </Choice>
    </>
  );
}

/** Says what is off a chart, and offers it. */
function Outliers({ series, limits: [low, high] }: { series: Series[]; limits: Range }) {
  const values = series.flatMap(({ y }) => y.filter((value) => value !== null));
  const farthest = Math.max(...values) > high ? Math.max(...values) : Math.min(low, ...values);
  const isShown = setting("outliers") !== "";
  return (
    <button type="button" class="link" onClick={() => amend({ outliers: isShown ? "" : "shown" })}>
      {isShown ? "hide outliers" : `reaches ${metricText(farthest)}: show`}
    </button>
  );
}

export function CurvesCard({ title, runs, colors, most, others = [] }: Props) {
  const range = zoom();
  const { data, error } = useCurves(runs, scaleFor(runs), range);
  const by = data?.by ?? scaleFor(runs);
  const curvesOf = (run: Run) => data?.byRun.get(run.id)?.curves ?? {};
  // Also by what the runs themselves say, so that no chart comes and goes while curves are on their way.
  const namesOf = (run: Run) => [
    ...Object.keys(curvesOf(run)),
    ...Object.keys(metricsOf(run)).filter((name) => !name.startsWith("test_")),
  ];
  const available = runs.filter(({ kind }) => kind === "fit").flatMap(namesOf);
  const chosen = shownMetrics(available, runs, most);
  const metrics = chosen.filter((metric) => available.includes(metric));
  const charts = colors ? metrics : [...new Set(metrics.map((metric) => metric.replace(/^val_/, "")))];
  const unit = by === "epoch" && runs.some((run) => run.extra_reports > 0) ? "report" : by;
  const isLogarithmic = setting("scale") === "log";
  const twins = (chart: string) => [chart, `val_${chart}`].filter((metric) => metrics.includes(metric));
  const twinColor = (metric: string) => usualColor(metric.startsWith("val_") ? 2 : 1);
  const seriesIn = (chart: string) =>
    runs.flatMap((run) =>
      colors
        ? seriesOf(run, curvesOf(run), chart, `${run.id} ${run.name}`, colors(run.id), by)
        : twins(chart).flatMap((metric) => seriesOf(run, curvesOf(run), metric, metric, twinColor(metric), by)),
    );
  const figure = (chart: string) => {
    const series = seriesIn(chart);
    const curves = series
      .filter(({ look }) => look === "line" || look === "raw")
      .map(({ y }) => y.filter((value) => value !== null));
    // A metric that rises, as a reward does, may leave its start far behind without having blown up.
    const mayBlowUp =
      !isLogarithmic &&
      (/loss|norm|err/i.test(chart) || runs.some(({ monitor, mode }) => monitor === chart && mode === "min"));
    const usual = mayBlowUp
      ? usualRange(
          curves.flat(),
          curves.flatMap((y) => y.slice(0, 1)),
        )
      : undefined;
    const limits =
      usual && usual[1] < Math.max(...curves.flat()) ? ([Math.min(...curves.flat()), usual[1]] as Range) : undefined;
    return (
      <figure key={chart}>
        <figcaption>
          {(colors ? [chart] : twins(chart)).map((metric) => (
            <span key={metric}>
              {!colors && <Swatch color={twinColor(metric)} />}
              {metric}
            </span>
          ))}
          <small>by {unit}</small>
          {limits && <Outliers series={series} limits={limits} />}
        </figcaption>
        <Chart
          title={chart}
          height={most ? 176 : 250}
          series={series}
          unit={unit}
          isLogarithmic={isLogarithmic}
          range={range}
          limits={setting("outliers") ? undefined : limits}
          onZoom={(chosen) => amend({ epochs: chosen?.join("-") ?? "" })}
        />
      </figure>
    );
  };
  const tools = (
    <>
      <div class="legend">
        {colors &&
          runs.map((run) => (
            <a key={run.id} href={`#/runs/${run.id}`}>
              <Swatch color={colors(run.id)} />
              {run.id} {run.name}
            </a>
          ))}
      </div>
      <div class="controls">
        <Controls by={scaleFor(runs)} />
        <MetricChooser available={[...available, ...others]} shown={chosen} />
      </div>
    </>
  );
  return (
    <Card title={title} tools={tools}>
      <Problem error={error} />
      <div class={most ? "charts" : "charts roomy"}>
        {charts.length === 0 && <p class="waiting">{data && "Curves appear here once there are metrics."}</p>}
        {charts.map(figure)}
      </div>
    </Card>
  );
}
