import { useMemo, useState } from "preact/hooks";
import type { Point, ShownSweep } from "../api.ts";
import { hasFailed, outcomeText, scoreRange } from "../charts/axes.ts";
import { Chart } from "../charts/chart.tsx";
import { CurvesCard } from "../charts/curves.tsx";
import { FrontChart } from "../charts/front.tsx";
import { ParallelCoordinates } from "../charts/parallel.tsx";
import type { Drawing, Range, Series } from "../charts/plot.ts";
import { Scatters } from "../charts/scatter.tsx";
import { roundTicks } from "../charts/ticks.ts";
import { distinctColors, usualColor } from "../colors.ts";
import { countText, durationText, metricText, shortKey, shortNumber, valueText } from "../format.ts";
import { useAnswer, useTick, useTitle } from "../hooks.ts";
import { fresh, news } from "../live.ts";
import { Actions } from "../parts/actions.tsx";
import { Badge, Card, Figure, Meter, Pager, Problem, Prose, pageOffset, Swatch } from "../parts/basics.tsx";
import { Note } from "../parts/note.tsx";
import { PointTable } from "../parts/point-table.tsx";
import { Steady, useAim, useHeldOrder } from "../parts/steady.tsx";
import { amend, setting } from "../route.ts";
import { trialsText } from "./sweeps.tsx";

const mostPoints = 1000;
const pageSize = 10;
const leadersPlotted = 5;

function BestSoFar({ sweep }: { sweep: ShownSweep }) {
  const scores = sweep.leaderboard.flatMap(({ mean }) => mean ?? []);
  const [low, high] = scoreRange(sweep) ?? (scores.length > 0 ? [Math.min(...scores), Math.max(...scores)] : [0, 0]);
  const margin = 0.15 * (high - low || Math.abs(high) || 1);
  const edge = sweep.mode === "max" ? low - margin : high + margin;
  const isOff = (point: Point) => hasFailed(point) || (point.mean !== null && (point.mean < low || point.mean > high));
  const dots = (label: string, color: string, isOne: (point: Point) => boolean, areOff = false): Series => {
    const points = sweep.leaderboard
      .filter((point) => (areOff ? isOff(point) : point.mean !== null && !isOff(point)) && isOne(point))
      .sort((a, b) => a.point - b.point);
    const y = points.map(({ mean }) => (areOff ? edge : mean));
    return {
      label,
      color,
      look: "dots",
      x: points.map(({ point }) => point),
      y,
      texts: areOff ? points.map(outcomeText) : undefined,
    };
  };
  const steps = [...sweep.improvements];
  const best = steps.at(-1);
  if (best && best.point < sweep.trials.made) steps.push({ ...best, point: sweep.trials.made });
  const canWin = ({ state }: Point) => state === "completed" || state === "partial";
  const series: Series[] = [
    dots("unfinished", "#8a91a099", (point) => !canWin(point)),
    dots("completed", usualColor(1), canWin),
    dots("off the scale", usualColor(2), (point) => !hasFailed(point), true),
    dots("no score", usualColor(8), hasFailed, true),
    {
      label: "best so far",
      color: usualColor(1),
      look: "steps",
      x: steps.map(({ point }) => point),
      y: steps.map(({ mean }) => mean),
    },
  ];
  const legend = (
    <div class="legend keys">
      {series
        .filter(({ look, x }) => look === "dots" && x.length > 0)
        .map(({ label, color }) => (
          <span key={label}>
            <Swatch color={color} />
            {label}
          </span>
        ))}
    </div>
  );
  const limits: Range | undefined = sweep.leaderboard.some(isOff)
    ? [Math.min(low, edge), Math.max(high, edge)]
    : undefined;
  const round = low < high ? roundTicks(low, high, 5) : scores.slice(0, 1);
  const marks: Drawing["marks"] = limits && [
    ...round.map((y): [number, string] => [y, shortNumber(y, 7)]),
    [edge, sweep.leaderboard.every((point) => hasFailed(point) || !isOff(point)) ? "failed" : "far worse"],
  ];
  return (
    <Card title="Best so far" tools={legend}>
      <div class="inset">
        <Chart
          title="Best so far"
          height={210}
          series={series}
          unit="trial"
          limits={limits}
          marks={marks}
          range={[0.5, sweep.trials.made + 0.5]}
        />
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

function Results({ sweep, aim }: { sweep: ShownSweep; aim: ReturnType<typeof useAim> }) {
  const [focus, setFocus] = useState<Point | undefined>(undefined);
  const ids = sweep.leaderboard.slice(0, leadersPlotted).flatMap(({ runs }) => runs.slice(0, 1));
  const leaders = useAnswer("find", { ids }, news.moves).data?.runs ?? [];
  const drawn = sweep.trials.made > mostPoints && <span class="faint">the best {countText(mostPoints)} points</span>;
  const offset = pageOffset(pageSize);
  const sought = /\d+/.exec(setting("trial"))?.[0];
  const found = sweep.leaderboard.filter(({ point }) => !sought || point === Number(sought));
  const listed = useHeldOrder(
    found.slice(offset, offset + pageSize),
    ({ point }) => point,
    aim.isAiming,
    `${sought} ${offset}`,
  );
  const tools = (
    <>
      <label class="search short">
        <input
          type="search"
          aria-label="Find a trial"
          placeholder="Trial number"
          autocomplete="off"
          value={setting("trial")}
          onInput={({ currentTarget }) => amend({ trial: currentTarget.value, page: "" })}
        />
      </label>
      <a href={`#/runs?q=${sweep.id}${sought ? `+trial:${sought}` : ""}`}>
        {sought ? `The runs of trial ${sought}` : "All its runs"}
      </a>
    </>
  );
  const linked = { sweep, focus, onFocus: setFocus };
  return (
    <>
      <Steady isHeld={aim.isAiming}>
        {sweep.front?.length ? (
          <Card title="Pareto front" tools={<span class="faint">no trial beats one of these in every objective</span>}>
            <FrontChart front={sweep.front} {...linked} />
            <PointTable label="Pareto front" points={sweep.front} ranking={sweep.front} {...linked} />
          </Card>
        ) : null}
        <div class="halves wide-first">
          <BestSoFar sweep={sweep} />
          <Importance shares={sweep.importance} />
        </div>
        {sweep.leaderboard.some((point) => point.mean !== null || hasFailed(point)) && (
          <Card title="Parameters" tools={drawn}>
            <ParallelCoordinates {...linked} />
            <Scatters {...linked} />
          </Card>
        )}
      </Steady>
      <Card title="Leaderboard" tools={tools}>
        <div {...aim.handlers}>
          <PointTable label="Leaderboard" points={listed} {...linked} />
        </div>
        <Pager total={found.length} size={pageSize} />
      </Card>
      <CurvesCard title="Leaders" runs={leaders.map(fresh)} colors={distinctColors(ids)} most={3} />
    </>
  );
}

/** It goes on between answers, once the first trial has started. */
function Time({ sweep }: { sweep: ShownSweep }) {
  useTick(1000);
  const answeredAt = useMemo(() => performance.now(), [sweep]);
  const since = sweep.state === "running" && sweep.seconds > 0 ? (performance.now() - answeredAt) / 1000 : 0;
  return <Figure label="Time" value={durationText(sweep.seconds + since)} />;
}

export function SweepPage({ id }: { id: string }) {
  const { data: sweep, error } = useAnswer("show", { targets: [id], top: mostPoints }, news.moves + news.epochs, 1000);
  useTitle(`${id} ${sweep?.name ?? ""}`);
  const aim = useAim();
  if (!sweep || !("leaderboard" in sweep)) return <Problem error={error} />;
  const best = sweep.improvements.at(-1);
  const { planned, ended } = sweep.trials;
  const winner = sweep.leaderboard.find(({ point }) => point === best?.point);
  return (
    <>
      <Steady isHeld={aim.isAiming}>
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
        {sweep.noise?.gap === 0 && (
          <p class="note" data-tone="warning">
            The winner ties with the runner-up. If all trials score the same, check that the script uses its parameters.
          </p>
        )}
        {sweep.noise?.within && sweep.noise.gap !== 0 && (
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
              {winner && <a href={`#/runs/${winner.runs[0]}`}>in trial {winner.point}</a>}
            </Figure>
            <Figure label="Trials ended" value={trialsText(sweep)}>
              {planned ? <Meter share={ended / planned} color="var(--accent)" /> : null}
            </Figure>
            {Object.entries(sweep.points).map(([state, count]) => (
              <Figure key={state} label={state.charAt(0).toUpperCase() + state.slice(1)} value={countText(count)} />
            ))}
            {typeof sweep.settings.epochs === "number" && (
              <Figure
                label="Epochs"
                value={`${countText(sweep.epochs_spent)} of ${countText(sweep.settings.epochs)}`}
              />
            )}
            <Time sweep={sweep} />
          </dl>
          <Note key={sweep.id} of={sweep} />
        </Card>
      </Steady>
      <Results sweep={sweep} aim={aim} />
    </>
  );
}
