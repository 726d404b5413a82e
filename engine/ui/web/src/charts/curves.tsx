import { useRef } from "preact/hooks";
import { type Curves, own, type Run } from "../api.ts";
import { type Colors, usualColor } from "../colors.ts";
import { ask } from "../connection.ts";
import { rankedMetrics } from "../format.ts";
import { useLoaded } from "../hooks.ts";
import { metricsOf, samplesOf } from "../live.ts";
import { Card, Choice, Problem, Swatch } from "../parts/basics.tsx";
import { amend, setting } from "../route.ts";
import { Chart } from "./chart.tsx";
import type { Range, Series } from "./plot.ts";

function zoom(): Range | undefined {
  const [from = 0, to = 0] = setting("epochs").split("-").map(Number);
  return Number.isSafeInteger(from) && Number.isSafeInteger(to) && to > from ? [from, to] : undefined;
}

/** Unless it is chosen: for scripts that log between their reports, and for runs of one epoch. */
function goesByStep(runs: Run[]): boolean {
  const suits = (run: Run) => run.logged > run.epoch + run.extra_reports && (run.workdir !== null || run.epochs === 1);
  return setting("by") ? setting("by") === "step" : runs.length > 0 && runs.every(suits);
}

/** Asks again only for the runs that have gone further. */
function useCurves(runs: Run[], steps: boolean, range?: Range) {
  const known = useRef(new Map<number, { version: string; curves: Curves }>());
  const versionOf = (run: Run) => `${run.epoch} ${run.extra_reports} ${run.attempts} ${range} ${steps && run.logged}`;
  const load = async () => {
    const entries = runs.map(async (run) => {
      const [version, before] = [versionOf(run), known.current.get(run.id)];
      if (before?.version === version) return [run.id, before] as const;
      const within = range && { from: Math.max(range[0], steps ? 0 : 1), to: range[1] };
      return [
        run.id,
        { version, curves: await ask("curves", { targets: [String(run.id)], steps, ...within }) },
      ] as const;
    });
    known.current = new Map(await Promise.all(entries));
    return known.current;
  };
  return useLoaded([runs.map(({ id }) => id), steps, range], load, runs.map(versionOf).join(), 200);
}

function seriesOf(run: Run, curves: Curves, metric: string, label: string, color: string, byStep: boolean): Series[] {
  const { epochs = [], steps, values } = own(curves, metric) ?? { values: [] };
  const line: Series = { label, color, look: "line", x: steps ?? epochs, y: values };
  if (run.state !== "running" || byStep) return [line];
  const samples = samplesOf(run).filter(
    ({ epoch, metrics }) => Object.hasOwn(metrics, metric) && epoch > (epochs.at(-1) ?? 0),
  );
  // Not from the edge of a zoomed stretch.
  const joins = !zoom() || epochs.at(-1) === run.epoch;
  const x = [...(joins ? epochs.slice(-1) : []), ...samples.map(({ epoch }) => epoch)];
  const y = [...(joins ? values.slice(-1) : []), ...samples.map(({ metrics }) => metrics[metric] ?? null)];
  return [line, { label, color, look: "trail", x, y }];
}

interface Props {
  title: string;
  runs: Run[];
  /** Without them, there is one run, and each metric shares a chart with its `val_` twin. */
  colors?: Colors;
  most?: number;
}

export function CurvesCard({ title, runs, colors, most }: Props) {
  const range = zoom();
  const byStep = goesByStep(runs);
  const { data, error } = useCurves(runs, byStep, range);
  const curvesOf = (run: Run) => data?.get(run.id)?.curves ?? {};
  // Also by what the runs themselves say, so that no chart comes and goes while curves are on their way.
  const namesOf = (run: Run) => [
    ...Object.keys(curvesOf(run)),
    ...Object.keys(metricsOf(run)).filter((name) => !name.startsWith("test_")),
  ];
  const metrics = rankedMetrics(runs.filter(({ kind }) => kind === "fit").flatMap(namesOf));
  const charts = colors ? metrics.slice(0, most) : [...new Set(metrics.map((metric) => metric.replace(/^val_/, "")))];
  const unit = byStep ? "step" : runs.some((run) => run.extra_reports > 0) ? "report" : "epoch";
  const twins = (chart: string) => [chart, `val_${chart}`].filter((metric) => metrics.includes(metric));
  const twinColor = (metric: string) => usualColor(metric.startsWith("val_") ? 2 : 1);
  const seriesIn = (chart: string) =>
    runs.flatMap((run) =>
      colors
        ? seriesOf(run, curvesOf(run), chart, `${run.id} ${run.name}`, colors(run.id), byStep)
        : twins(chart).flatMap((metric) => seriesOf(run, curvesOf(run), metric, metric, twinColor(metric), byStep)),
    );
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
      {range && (
        <button type="button" class="chip" onClick={() => amend({ epochs: "" })}>
          Reset zoom
        </button>
      )}
      <button
        type="button"
        class="chip"
        aria-pressed={byStep}
        onClick={() => amend({ by: byStep ? "epoch" : "step", epochs: "" })}
      >
        By step
      </button>
      <Choice name="scale" value="log" toggles>
        Log scale
      </Choice>
    </>
  );
  return (
    <Card title={title} tools={tools}>
      <Problem error={error} />
      <div class={most ? "charts" : "charts roomy"}>
        {charts.length === 0 && <p class="waiting">{data && "Curves appear here once there are metrics."}</p>}
        {charts.map((chart) => (
          <figure key={chart}>
            <figcaption>
              {(colors ? [chart] : twins(chart)).map((metric) => (
                <span key={metric}>
                  {!colors && <Swatch color={twinColor(metric)} />}
                  {metric}
                </span>
              ))}
              <small>by {unit}</small>
            </figcaption>
            <Chart
              title={chart}
              height={most ? 176 : 250}
              series={seriesIn(chart)}
              unit={unit}
              isLogarithmic={setting("scale") === "log"}
              range={range}
              onZoom={(chosen) => amend({ epochs: chosen?.join("-") ?? "" })}
            />
          </figure>
        ))}
      </div>
    </Card>
  );
}
