import type { Point, ShownSweep } from "../api.ts";
import { figureText, paramsText, shortNumber } from "../format.ts";
import { useWidth } from "../hooks.ts";
import { roundTicks } from "./ticks.ts";

const [height, top, bottom, left, right] = [280, 30, 44, 76, 24];

/** From a score to a share of the axis, with room beyond the front for the points that it dominates. */
function scaleOf(front: Point[], others: Point[], objective: number) {
  const values = (points: Point[]) => points.map(({ scores }) => scores[objective] ?? 0);
  const [least, most] = [Math.min(...values(front)), Math.max(...values(front))];
  const reach = 2 * (most - least || Math.abs(most) || 1);
  const near = values(others).filter((value) => value >= least - reach && value <= most + reach);
  const [low, high] = [Math.min(least, ...near), Math.max(most, ...near)];
  const margin = 0.05 * (high - low || reach);
  return {
    share: (value: number | null | undefined) => ((value ?? 0) - low + margin) / (high - low + 2 * margin),
    ticks: roundTicks(low - margin, high + margin, 5),
  };
}

interface Props {
  sweep: ShownSweep;
  front: Point[];
  focus?: Point;
  onFocus: (point?: Point) => void;
}

/** The first objective against the second, for the points that completed. */
export function FrontChart({ sweep, front, focus, onFocus }: Props) {
  const [box, width] = useWidth();
  const onFront = new Set(front.map(({ point }) => point));
  const others = sweep.leaderboard.filter(({ point, state }) => state === "completed" && !onFront.has(point));
  const [first = "", second = ""] = sweep.objectives.map(({ monitor }) => monitor);
  const [up, across] = [scaleOf(front, others, 0), scaleOf(front, others, 1)];
  const x = (value?: number | null) => left + across.share(value) * (width - left - right);
  const y = (value?: number | null) => height - bottom - up.share(value) * (height - top - bottom);
  const shown = others.filter(({ scores }) =>
    [up.share(scores[0]), across.share(scores[1])].every((share) => share >= 0 && share <= 1),
  );
  const tickText = (name: string, value: number) =>
    name === "peak_memory" ? figureText(name, Math.max(value, 0)) : shortNumber(value);
  const title = (index: number) => {
    const { monitor, mode } = sweep.objectives[index] ?? {};
    return `${monitor} (${mode === "max" ? "higher" : "lower"} is better)`;
  };
  const dot = (point: Point) => {
    const words = `${first} ${figureText(first, point.scores[0])}, ${second} ${figureText(second, point.scores[1])}`;
    const look = focus?.point === point.point ? "focus" : onFront.has(point.point) ? "front" : "behind";
    return (
      <a key={point.point} href={`#/runs/${point.runs[0]}`} tabindex={-1}>
        <title>{`${words}: ${paramsText(point.params)}`}</title>
        <circle
          class={`dot ${look}`}
          cx={x(point.scores[1])}
          cy={y(point.scores[0])}
          r={look === "behind" ? 3 : 5}
          onPointerEnter={() => onFocus(point)}
        />
      </a>
    );
  };
  return (
    <div class="drawing" ref={box} onPointerLeave={() => onFocus()}>
      <svg width={width} height={height} aria-label={`${first} against ${second}`}>
        {up.ticks.map((tick) => (
          <g key={tick}>
            <line class="grid" x1={left} x2={width - right} y1={y(tick)} y2={y(tick)} />
            <text x={left - 8} y={y(tick)} dy={4} text-anchor="end">
              {tickText(first, tick)}
            </text>
          </g>
        ))}
        {across.ticks.map((tick) => (
          <text key={tick} x={x(tick)} y={height - bottom + 16} text-anchor="middle">
            {tickText(second, tick)}
          </text>
        ))}
        <text x={0} y={14}>
          {title(0)}
        </text>
        {shown.length < others.length && (
          <text x={width - right} y={14} text-anchor="end">
            {others.length - shown.length} far worse are not drawn
          </text>
        )}
        <text x={(left + width - right) / 2} y={height - 6} text-anchor="middle">
          {title(1)}
        </text>
        {[...shown, ...front].map(dot)}
      </svg>
    </div>
  );
}
