import { own, type Point, type ShownSweep } from "../api.ts";
import { digitsFor, figureText, metricText, shortKey, valueText } from "../format.ts";
import { goalOf } from "../scores.ts";
import { Badge, Winner } from "./basics.tsx";
import { moveBetweenRows } from "./run-table.tsx";

function scoreText({ mean, std, scored }: Point, digits: number): string {
  return mean === null ? "" : `${metricText(mean, digits)}${scored > 1 ? ` ± ${metricText(std)}` : ""}`;
}

interface Props {
  label: string;
  sweep: ShownSweep;
  points: Point[];
  /** What # counts in. */
  ranking?: Point[];
  focus?: Point;
  onFocus: (point?: Point) => void;
}

/** Some of a sweep's points, in their order. */
export function PointTable({ label, sweep, points, ranking = sweep.leaderboard, focus, onFocus }: Props) {
  const keys = [...new Set(sweep.leaderboard.flatMap(({ params }) => Object.keys(params)))];
  const objectives = sweep.objectives.slice(1).map(({ monitor }) => monitor);
  const limited = Object.keys(points[0]?.constrained ?? {}).filter(
    (name) => !sweep.objectives.some(({ monitor }) => monitor === name),
  );
  const digits = digitsFor(points.map(({ mean }) => mean));
  const ranks = new Map(ranking.map(({ point }, index) => [point, index + 1]));
  const winner = sweep.front ? undefined : sweep.improvements.at(-1)?.point;
  const hasCauses = points.some(({ mean, message }) => mean === null && message);
  return (
    <div class="scroller">
      <table aria-label={label} onKeyDown={moveBetweenRows} onPointerLeave={() => onFocus()}>
        <thead>
          <tr>
            <th class="number">#</th>
            <th>Trial</th>
            <th>{goalOf(sweep)}</th>
            {[...objectives, ...limited].map((name, index) => (
              <th key={index}>{name}</th>
            ))}
            {keys.map((key) => (
              <th key={key} title={key}>
                {shortKey(key, keys)}
              </th>
            ))}
            <th>State</th>
            <th>Epochs</th>
            <th>Runs</th>
            {hasCauses && <th>Why it has no score</th>}
          </tr>
        </thead>
        <tbody>
          {points.map((point) => (
            <tr
              key={point.point}
              class={focus?.point === point.point ? "focus" : undefined}
              onPointerEnter={() => onFocus(point)}
              onFocusIn={() => onFocus(point)}
            >
              <td class="number faint">
                {point.mean !== null && point.state !== "violated" && ranks.get(point.point)}
              </td>
              <td class="trial">
                <a href={`#/runs/${point.runs[0]}`}>{point.point}</a>
              </td>
              <td>
                <strong>{scoreText(point, digits)}</strong>
                {point.point === winner && <Winner title="The winner" />}
              </td>
              {objectives.map((name, at) => (
                <td key={name}>
                  <strong>{figureText(name, point.scores[at + 1])}</strong>
                </td>
              ))}
              {limited.map((name) => (
                <td key={name}>{figureText(name, own(point.constrained, name))}</td>
              ))}
              {keys.map((key) => (
                <td key={key} class="value">
                  {valueText(own(point.params, key))}
                </td>
              ))}
              <td>
                <Badge state={point.state} title={point.message} />
              </td>
              <td>{point.epochs}</td>
              <td class="links">
                {point.runs.map((run) => (
                  <a key={run} href={`#/runs/${run}`}>
                    {run}
                  </a>
                ))}
              </td>
              {hasCauses && (
                <td class="cause" title={point.message}>
                  {point.mean === null && point.message}
                </td>
              )}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
