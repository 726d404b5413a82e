import { useState } from "preact/hooks";
import type { Point, ShownSweep } from "../api.ts";
import { Chart } from "../charts/chart.tsx";
import { CurvesCard } from "../charts/curves.tsx";
import { FrontChart } from "../charts/front.tsx";
import { ParallelCoordinates } from "../charts/parallel.tsx";
import type { Series } from "../charts/plot.ts";
import { distinctColors, usualColor } from "../colors.ts";
import { countText, durationText, metricText, shortKey, shortNumber, valueText } from "../format.ts";
import { useAnswer, useTitle } from "../hooks.ts";
import { fresh, news } from "../live.ts";
import { Actions } from "../parts/actions.tsx";
import { Badge, Card, Figure, Meter, Pager, Problem, Prose, pageOffset } from "../parts/basics.tsx";
import { PointTable } from "../parts/point-table.tsx";
import { trialsText } from "./sweeps.tsx";

const mostPoints = 1000;
const pageSize = 10;
const leadersPlotted = 5;

function BestSoFar({ sweep }: { sweep: ShownSweep }) {
  const dots = (label: string, color: string, isOne: (point: Point) => boolean): Series => {
    const points = sweep.leaderboard
      .filter((point) => point.mean !== null && isOne(point))
      .sort((a, b) => a.point - b.point);
    return { label, color, look: "dots", x: points.map(({ point }) => point), y: points.map(({ mean }) => mean) };
  };
  const steps = [...sweep.improvements];
  const best = steps.at(-1);
  if (best && best.point < sweep.trials.made) steps.push({ ...best, point: sweep.trials.made });
  const canWin = ({ state }: Point) => state === "completed" || state === "partial";
  const series: Series[] = [
    dots("unfinished", "#8a91a099", (point) => !canWin(point)),
    dots("completed", usualColor(1), canWin),
    {
      label: "best so far",
      color: usualColor(1),
      look: "steps",
      x: steps.map(({ point }) => point),
      y: steps.map(({ mean }) => mean),
    },
  ];
  return (
    <Card title="Best so far" tools={<span class="faint">{sweep.monitor} by trial; grey ones did not finish</span>}>
      <div class="inset">
        <Chart title="Best so far" height={210} series={series} unit="trial" range={[0, sweep.trials.made + 1]} />
      </div>
    </Card>
  );
}

function Importance({ shares }: { shares: Record<string, number> }) {
  const entries = Object.entries(shares);
  return (
    <Card title="Importance" tools={<span class="faint">share of the score's variation</span>}>
      {entries.length === 0 && <p class="waiting">This takes a few more trials, with scores that differ.</p>}
      <dl class="importance">
        {entries.map(([key, share]) => (
          <div key={key}>
            <dt title={key}>{shortKey(key, Object.keys(shares))}</dt>
            <dd>
              <Meter share={share} color="var(--accent)" />
              <span>{Math.round(share * 100)}%</span>
            </dd>
          </div>
        ))}
      </dl>
    </Card>
  );
}

function Results({ sweep }: { sweep: ShownSweep }) {
  const [focus, setFocus] = useState<Point | undefined>(undefined);
  const ids = sweep.leaderboard.slice(0, leadersPlotted).flatMap(({ runs }) => runs.slice(0, 1));
  const leaders = useAnswer("find", { ids }, news.moves).data?.runs ?? [];
  const drawn = sweep.trials.made > mostPoints && <span class="faint">the best {countText(mostPoints)} points</span>;
  const offset = pageOffset(pageSize);
  const linked = { sweep, focus, onFocus: setFocus };
  return (
    <>
      {sweep.front?.length ? (
        <Card title="Pareto front" tools={<span class="faint">no trial beats one of these in every objective</span>}>
          <FrontChart front={sweep.front} {...linked} />
          <PointTable label="Pareto front" points={sweep.front} {...linked} />
        </Card>
      ) : null}
      <div class="halves wide-first">
        <BestSoFar sweep={sweep} />
        <Importance shares={sweep.importance} />
      </div>
      {sweep.leaderboard.some(({ mean }) => mean !== null) && (
        <Card title="Parameters" tools={drawn}>
          <ParallelCoordinates {...linked} />
        </Card>
      )}
      <Card title="Leaderboard" tools={<a href={`#/runs?q=${sweep.id}`}>All its runs</a>}>
        <PointTable
          label="Leaderboard"
          points={sweep.leaderboard.slice(offset, offset + pageSize)}
          offset={offset}
          {...linked}
        />
        <Pager total={sweep.leaderboard.length} size={pageSize} />
      </Card>
      <CurvesCard title="Leaders" runs={leaders.map(fresh)} colors={distinctColors(ids)} most={3} />
    </>
  );
}

export function SweepPage({ id }: { id: string }) {
  const { data: sweep, error } = useAnswer("show", { targets: [id], top: mostPoints }, news.moves + news.epochs, 1000);
  useTitle(`${id} ${sweep?.name ?? ""}`);
  if (!sweep || !("leaderboard" in sweep)) return <Problem error={error} />;
  const best = sweep.improvements.at(-1);
  const { planned, made } = sweep.trials;
  return (
    <>
      <div class="heading">
        <h1>
          <span class="faint">{sweep.id}</span> {sweep.name}
        </h1>
        <Badge state={sweep.state} />
        <p class="faint">
          <span>by {valueText(sweep.settings.method)}</span>
          {sweep.constraints.map((text) => (
            <span key={text}>{text}</span>
          ))}
        </p>
        <Actions of={sweep} />
      </div>
      {sweep.message && (
        <p class="note" data-tone={sweep.state}>
          <Prose text={sweep.message} />
        </p>
      )}
      {sweep.noise?.within && (
        <p class="note" data-tone="warning">
          The winner is within the noise of the runner-up: it leads by {shortNumber(sweep.noise.gap, 2)}, and{" "}
          {sweep.noise.from === "repeats" ? "the choice of seeds" : "the jitter between epochs"} can make{" "}
          {shortNumber(sweep.noise.margin, 2)}.
        </p>
      )}
      <Card>
        <dl class="figures">
          <Figure
            label={`${sweep.mode === "max" ? "Highest" : "Lowest"} ${sweep.monitor ?? "score"}`}
            value={metricText(best?.mean)}
          >
            {best && `in trial ${best.point}`}
          </Figure>
          <Figure label="Trials" value={trialsText(sweep)}>
            {planned ? <Meter share={made / planned} color="var(--accent)" /> : null}
          </Figure>
          {Object.entries(sweep.points).map(([state, count]) => (
            <Figure key={state} label={state.charAt(0).toUpperCase() + state.slice(1)} value={countText(count)} />
          ))}
          {typeof sweep.settings.epochs === "number" && (
            <Figure label="Epochs" value={`${countText(sweep.epochs_spent)} of ${countText(sweep.settings.epochs)}`} />
          )}
          <Figure label="Time" value={durationText(sweep.seconds)} />
        </dl>
      </Card>
      <Results sweep={sweep} />
    </>
  );
}
