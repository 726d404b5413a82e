import { useMemo } from "preact/hooks";
import type { Point, ShownSweep } from "../api.ts";
import { useWidth } from "../hooks.ts";
import { type Axis, hasFailed, letterWidth, parameterAxes, pointText, scoreAxis } from "./axes.ts";

const [top, plotHeight, right] = [10, 160, 22];

interface Props {
  sweep: ShownSweep;
  focus?: Point;
  onFocus: (point?: Point) => void;
}

function Scatter({ across, up, sweep, focus, onFocus }: Props & { across: Axis; up: Axis }) {
  const [box, width] = useWidth();
  const longest = ({ ticks }: Axis) => Math.max(6, ...ticks.map(([, label]) => label.length)) * letterWidth;
  const left = longest(up) + 26;
  const room = Math.max(width - left - right, 1);
  const slot = room / Math.max(across.ticks.length, 1);
  const inset = across.isListed ? slot / 2 : 0;
  const x = (share: number) => left + inset + share * (room - 2 * inset);
  const y = (share = 0) => top + (1 - share) * plotHeight;
  const base = y(0) + 20;
  // A number that would meet the next is left out, and a name is broken into lines or stood upright.
  const ticks = across.ticks.filter(
    (_, index) => across.isListed || index % Math.ceil((longest(across) + 4) / slot) === 0,
  );
  const letters = across.isListed ? Math.floor((slot - 4) / letterWidth) : 99;
  const isCrowded = letters < 6 && ticks.some(([, label]) => label.length > letters);
  const linesOf = (label: string) =>
    isCrowded
      ? [label]
      : (label.match(
          new RegExp(
            `.{1,${Math.max(letters, 1)}}$|.{1,${Math.max(letters - 1, 1)}}[_\\- /]|.{1,${Math.max(letters, 1)}}`,
            "gu",
          ),
        ) ?? []);
  const below = isCrowded ? longest(across) : 13 * Math.max(1, ...ticks.map(([, label]) => linesOf(label).length)) - 7;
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
        <svg width={width} height={base + below} aria-label={`${up.label} against ${across.label}`}>
          {up.ticks.map(([share, label]) => (
            <g key={share}>
              <line class="grid" x1={left - 12} x2={width} y1={y(share)} y2={y(share)} />
              <text x={left - 18} y={y(share) + 4} text-anchor="end">
                {label}
              </text>
            </g>
          ))}
          {ticks.map(([share, label]) => (
            <text
              key={share}
              transform={
                isCrowded ? `translate(${x(share) + 4} ${base - 8}) rotate(-90)` : `translate(${x(share)} ${base})`
              }
              text-anchor={isCrowded ? "end" : "middle"}
            >
              {linesOf(label).map((line, index) => (
                <tspan key={index} x={0} y={13 * index}>
                  {line}
                </tspan>
              ))}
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
