import { useMemo } from "preact/hooks";
import type { Point, ShownSweep } from "../api.ts";
import { useWidth } from "../hooks.ts";
import { type Axis, hasFailed, letterWidth, parameterAxes, pointText, scoreAxis } from "./axes.ts";

const [top, plotHeight, right] = [10, 140, 22];
const absent = -0.14;

interface Props {
  sweep: ShownSweep;
  focus?: Point;
  onFocus: (point?: Point) => void;
}

function Scatter({ across, up, sweep, focus, onFocus }: Props & { across: Axis; up: Axis }) {
  const [box, width] = useWidth();
  const longest = ({ ticks }: Axis) => Math.max(6, ...ticks.map(([, label]) => label.length)) * letterWidth;
  const left = longest(up) + 26;
  const x = (share: number) => left + share * (width - left - right);
  const y = (share = absent) => top + (1 - share) * plotHeight;
  const base = y(absent) + 20;
  // Labels that would meet, or leave the picture, stand upright.
  const isCrowded =
    longest(across) * Math.max(across.ticks.length, 2) > width - left - right || longest(across) > 2 * right + 30;
  const isDrawn = (point: Point) => across.place(point) !== undefined && (point.mean !== null || hasFailed(point));
  const dot = (point: Point, look: string) => (
    <circle
      class={`dot ${look}`}
      cx={x(across.place(point) ?? 0)}
      cy={y(up.place(point))}
      r={look === "focus" ? 5 : 3.5}
      onPointerEnter={() => onFocus(point)}
    />
  );
  const dots = useMemo(
    () =>
      sweep.leaderboard
        .filter(isDrawn)
        .toReversed()
        .map((point) => (
          <a key={point.point} href={`#/runs/${point.runs[0]}`} tabindex={-1}>
            <title>{pointText(point)}</title>
            {dot(point, hasFailed(point) ? "failed" : point.state === "completed" ? "scored" : "behind")}
          </a>
        )),
    [across, width],
  );
  return (
    <figure>
      <figcaption>
        <span>{across.label}</span>
      </figcaption>
      <div class="drawing" ref={box} onPointerLeave={() => onFocus()}>
        <svg
          width={width}
          height={base + (isCrowded ? longest(across) : 6)}
          aria-label={`${up.label} against ${across.label}`}
        >
          {[...up.ticks, ...(sweep.leaderboard.some(hasFailed) ? [[absent, "failed"] as const] : [])].map(
            ([share, label]) => (
              <g key={share}>
                <line class="grid" x1={left - 12} x2={width} y1={y(share)} y2={y(share)} />
                <text x={left - 18} y={y(share) + 4} text-anchor="end">
                  {label}
                </text>
              </g>
            ),
          )}
          {across.ticks.map(([share, label]) => (
            <text
              key={share}
              transform={
                isCrowded ? `translate(${x(share) + 4} ${base - 8}) rotate(-90)` : `translate(${x(share)} ${base})`
              }
              text-anchor={isCrowded ? "end" : "middle"}
            >
              {label}
            </text>
          ))}
          <g>{dots}</g>
          {focus && isDrawn(focus) && dot(focus, "focus")}
        </svg>
      </div>
    </figure>
  );
}

/** Each parameter against the score. */
export function Scatters(props: Props) {
  const { sweep } = props;
  const [axes, up] = useMemo(() => [parameterAxes(sweep), scoreAxis(sweep)] as const, [sweep.leaderboard]);
  return (
    <div class="charts scatters">
      {axes.map((axis, index) => (
        <Scatter key={index} across={axis} up={up} {...props} />
      ))}
    </div>
  );
}
