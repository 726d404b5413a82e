import { useMemo } from "preact/hooks";
import type { Point, ShownSweep } from "../api.ts";
import { useWidth } from "../hooks.ts";
import { type Axis, hasFailed, letterWidth, parameterAxes, pointText, scoreAxis } from "./axes.ts";

const [height, top, bottom] = [280, 36, 38];
const absent = -0.13;

/** Each axis's place: as far from the last as their labels need, and further if there is room. */
function layOut(axes: Axis[], room: number): { places: number[]; width: number } {
  const half = (axis?: Axis) => ((axis?.label.length ?? 0) * letterWidth * 1.15) / 2;
  const ticks = (axis?: Axis) =>
    Math.max(8, ...(axis?.ticks ?? []).map(([, label]) => label.length)) * letterWidth + 14;
  const gaps = [...axes, undefined].map((axis, index) =>
    Math.max(half(axes[index - 1]) + half(axis) + 16, index === 1 ? 60 : ticks(axes[Math.max(index - 1, 0)])),
  );
  const least = gaps.reduce((sum, gap) => sum + gap, 0);
  const spare = Math.max(room - least, 0) / Math.max(axes.length - 1, 1);
  const placeOf = (index: number) => gaps.slice(0, index + 1).reduce((sum, gap) => sum + gap, index * spare);
  return { places: axes.map((_, index) => placeOf(index)), width: Math.max(room, least) };
}

interface Props {
  sweep: ShownSweep;
  focus?: Point;
  onFocus: (point?: Point) => void;
}

/** A line for each point, through its parameters to its score. The better it is, the stronger its colour. */
export function ParallelCoordinates({ sweep, focus, onFocus }: Props) {
  const [box, room] = useWidth();
  const { lines, scales, pathOf, width } = useMemo(() => {
    const points = sweep.leaderboard.filter((point) => point.mean !== null || hasFailed(point));
    const axes = [...parameterAxes(sweep), scoreAxis(sweep)];
    const { places, width } = layOut(axes, room);
    const x = (index: number) => places[index] ?? 0;
    const y = (share = absent) => (height - bottom - share * (height - top - bottom)).toFixed(1);
    const pathOf = (point: Point) =>
      axes
        .map((axis, index) => {
          const [here, before] = [y(axis.place(point)), y(axes[index - 1]?.place(point))];
          const middle = (x(index) + x(index - 1)) / 2;
          return index === 0 ? `M${x(0)} ${here}` : `C${middle} ${before} ${middle} ${here} ${x(index)} ${here}`;
        })
        .join("");
    const lines = points.map((point, rank) => {
      const merit = (1 - rank / points.length) ** 3;
      const style = {
        stroke: `color-mix(in oklab, var(--accent) ${Math.round(100 * merit)}%, var(--faint))`,
        opacity: (0.28 + 0.6 * merit) * Math.min(1, Math.sqrt(60 / points.length) + merit ** 8),
      };
      return (
        <a key={point.point} href={`#/runs/${point.runs[0]}`} tabindex={-1}>
          <title>{pointText(point)}</title>
          <path
            class={hasFailed(point) ? "thread failed" : "thread"}
            d={pathOf(point)}
            style={hasFailed(point) ? {} : style}
            onPointerEnter={() => onFocus(point)}
          />
        </a>
      );
    });
    const scales = axes.map((axis, index) => (
      <g key={index} class="axis">
        <text class="title" x={x(index)} y={14} text-anchor="middle">
          {axis.label}
        </text>
        <line x1={x(index)} x2={x(index)} y1={y(1)} y2={y(0)} />
        {[
          ...axis.ticks,
          ...(points.some((point) => axis.place(point) === undefined) ? [[absent, "not set"] as const] : []),
        ].map(([share, label]) => (
          <text
            key={share}
            x={x(index) + (index === 0 ? -7 : 7)}
            y={y(share)}
            dy={4}
            text-anchor={index === 0 ? "end" : "start"}
          >
            {label}
          </text>
        ))}
      </g>
    ));
    return { lines: <g>{lines.reverse()}</g>, scales, pathOf, width };
  }, [sweep.leaderboard, room]);
  return (
    <div class="drawing wide" ref={box} onPointerLeave={() => onFocus()}>
      <svg width={width} height={height} aria-label="Each point's parameters and score">
        {lines}
        {focus && (focus.mean !== null || hasFailed(focus)) && <path class="thread focus" d={pathOf(focus)} />}
        {scales}
      </svg>
    </div>
  );
}
