import { own, type Point, type ShownSweep } from "../api.ts";
import { figureText, metricText, shortKey, valueText } from "../format.ts";
import { Badge } from "./basics.tsx";
import { moveBetweenRows } from "./run-table.tsx";

function scoreText({ mean, std, scored }: Point): string {
  return mean === null ? "" : `${metricText(mean)}${scored > 1 ? ` ± ${metricText(std)}` : ""}`;
}

interface Props {
  label: string;
  sweep: ShownSweep;
  points: Point[];
  /** How many come before these. */
  offset?: number;
  focus?: Point;
  onFocus: (point?: Point) => void;
}

/** Some of a sweep's points, in their order. */
export function PointTable({ label, sweep, points, offset = 0, focus, onFocus }: Props) {
  const keys = [...new Set(sweep.leaderboard.flatMap(({ params }) => Object.keys(params)))];
  const objectives = sweep.objectives.slice(1).map(({ monitor }) => monitor);
  const limited = Object.keys(points[0]?.constrained ?? {});
  return (
    <div class="scroller">
      <table aria-label={label} onKeyDown={moveBetweenRows} onPointerLeave={() => onFocus()}>
        <thead>
          <tr>
            <th class="number">#</th>
            <th>{sweep.monitor}</th>
            {[...objectives, ...limited].map((name, index) => (
              <th key={index}>{name}</th>
            ))}
            <th>State</th>
            <th>Epochs</th>
            {keys.map((key) => (
              <th key={key} title={key}>
                {shortKey(key, keys)}
              </th>
            ))}
            <th>Runs</th>
          </tr>
        </thead>
        <tbody>
          {points.map((point, index) => (
            <tr
              key={point.point}
              class={focus?.point === point.point ? "focus" : undefined}
              onPointerEnter={() => onFocus(point)}
              onFocusIn={() => onFocus(point)}
            >
              <td class="number faint">{point.mean !== null && point.state !== "violated" && offset + index + 1}</td>
              <td>
                <strong>{scoreText(point)}</strong>
              </td>
              {objectives.map((name, at) => (
                <td key={name}>
                  <strong>{figureText(name, point.scores[at + 1])}</strong>
                </td>
              ))}
              {limited.map((name) => (
                <td key={name}>{figureText(name, own(point.constrained, name))}</td>
              ))}
              <td>
                <Badge state={point.state} />
              </td>
              <td>{point.epochs}</td>
              {keys.map((key) => (
                <td key={key} class="value">
                  {valueText(own(point.params, key))}
                </td>
              ))}
              <td class="links">
                {point.runs.map((run) => (
                  <a key={run} href={`#/runs/${run}`}>
                    {run}
                  </a>
                ))}
              </td>
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
