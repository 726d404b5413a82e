import { useMemo, useState } from "preact/hooks";
import type { Holding } from "../api.ts";
import type { Colors } from "../colors.ts";
import { bytesText, timeText } from "../format.ts";
import { useWidth } from "../hooks.ts";
import { Swatch } from "../parts/basics.tsx";
import type { Range } from "./plot.ts";
import { multiples, timeTicks } from "./ticks.ts";

interface Block {
  holding: Holding;
  from: number;
  to: number;
  /** The bytes that earlier runs hold below it. */
  base: number;
}

const [height, leftMargin, rightMargin, top, bottom] = [220, 62, 8, 10, 24];

const mostNamed = 12;

/** A run is given far more than it needs while it is measured, so it is then drawn by what it came to use. */
function sizeOf({ bytes, used, measuring }: Holding): number {
  return measuring ? Math.min(used, bytes) : bytes;
}

function stacked(holdings: Holding[], [start, end]: Range): Block[] {
  const edges = holdings
    .map((holding) => ({ holding, from: Math.max(holding.from, start), to: Math.min(holding.to ?? end, end) }))
    .filter(({ from, to }) => from < to)
    .flatMap(({ holding, from, to }) => [from, to].map((time) => ({ holding, time })))
    .sort((a, b) => a.time - b.time);
  const arrivals = new Map(holdings.toReversed().map(({ run, from }) => [run, from]));
  const byArrival = (a: Holding, b: Holding) => (arrivals.get(a.run) ?? 0) - (arrivals.get(b.run) ?? 0);
  const blocks: Block[] = [];
  const open = new Map<Holding, Block | undefined>();
  for (const [index, { holding, time }] of edges.entries()) {
    if (!open.delete(holding)) open.set(holding, undefined);
    const to = edges[index + 1]?.time ?? time;
    if (to === time) continue;
    let base = 0;
    for (const [held, last] of [...open].sort(([a], [b]) => byArrival(a, b))) {
      if (last?.base === base) last.to = to;
      else open.set(held, blocks[blocks.push({ holding: held, from: time, to, base }) - 1]);
      base += sizeOf(held);
    }
  }
  return blocks;
}

function Tip({
  time,
  blocks,
  colors,
  side,
}: {
  time: number;
  blocks: Block[];
  colors: Colors;
  side: Record<string, string>;
}) {
  return (
    <div class="tip" style={side}>
      <header>{timeText(time)}</header>
      {blocks.length === 0 && <span>Nothing was reserved.</span>}
      {blocks.toReversed().flatMap(({ holding: { run, name, bytes, used, measuring } }) => [
        <Swatch key={`${run} color`} color={colors(run)} />,
        <span key={`${run} name`}>
          {run} {name}
        </span>,
        <b key={`${run} used`}>{used > 0 && `used ${bytesText(used)}`}</b>,
        <small key={`${run} reserved`}>
          {measuring ? `being measured, with ${bytesText(bytes)} set aside` : `of ${bytesText(bytes)} reserved`}
        </small>,
      ])}
    </div>
  );
}

interface Props {
  holdings: Holding[];
  period: Range;
  colors: Colors;
  /** Drawn if it is in sight. */
  limit?: { label: string; bytes: number };
}

/** Reservations, stacked, against the time of day. */
export function Timeline({ holdings, period, colors, limit }: Props) {
  const [box, width] = useWidth();
  const [pointer, setPointer] = useState<number | undefined>(undefined);
  const blocks = useMemo(() => stacked(holdings, period), [holdings, ...period]);
  const usual = blocks.reduce((level, { base, holding }) => Math.max(level, base + sizeOf(holding)), 2 ** 20);
  const most = 1.1 * (limit && limit.bytes < 2 * usual ? Math.max(limit.bytes, usual) : usual);
  const x = (time: number) =>
    leftMargin + ((time - period[0]) / (period[1] - period[0])) * (width - leftMargin - rightMargin);
  const y = (bytes: number) => height - bottom - Math.min(bytes / most, 1) * (height - top - bottom);
  const areaOf = ({ from, to, base, holding }: Block) => (x(to) - x(from)) * (y(base) - y(base + sizeOf(holding)));
  const outline = ({ from, to, base, holding }: Block) =>
    `M${x(from).toFixed(1)} ${y(base)}H${x(to).toFixed(1)}V${y(base + sizeOf(holding))}H${x(from).toFixed(1)}z`;
  const topEdge = ({ from, to, base, holding }: Block) =>
    base + sizeOf(holding) > most ? "" : `M${x(from).toFixed(1)} ${y(base + sizeOf(holding))}H${x(to).toFixed(1)}`;
  const byRun = new Map<number, Block[]>();
  for (const block of blocks) byRun.set(block.holding.run, [...(byRun.get(block.holding.run) ?? []), block]);
  const perPixel = (period[1] - period[0]) / (width - leftMargin - rightMargin);
  const time = period[0] + ((pointer ?? 0) - leftMargin) * perPixel;
  // A run may be narrower than a pixel.
  const nearest =
    blocks.find(({ from, to }) => from <= time && time < to) ??
    blocks.findLast(({ from, to }) => from - 2 * perPixel < time && time < to + 2 * perPixel);
  const moment = nearest && (time < nearest.from || time >= nearest.to) ? (nearest.from + nearest.to) / 2 : time;
  const follow = (event: PointerEvent) => {
    const left = event.clientX - (box.current?.getBoundingClientRect().left ?? 0);
    setPointer(left >= leftMargin && left <= width - rightMargin ? left : undefined);
  };
  return (
    <div class="drawing timeline" ref={box}>
      <svg
        width={width}
        height={height}
        aria-label="Reserved memory over time"
        onPointerMove={follow}
        onPointerLeave={() => setPointer(undefined)}
      >
        {multiples(2 ** Math.ceil(Math.log2(most / 5)), 0, most).map((bytes) => (
          <g key={bytes}>
            <line class="grid" x1={leftMargin} x2={width - rightMargin} y1={y(bytes)} y2={y(bytes)} />
            <text x={leftMargin - 8} y={y(bytes) + 4} text-anchor="end">
              {bytesText(bytes)}
            </text>
          </g>
        ))}
        {timeTicks(period, width / 130).map(([time, label]) => (
          <text key={time} x={x(time)} y={height - 6} text-anchor={x(time) > width - 40 ? "end" : "middle"}>
            {label}
          </text>
        ))}
        {[...byRun].map(([run, its]) => {
          const largest = its.reduce((a, b) => (areaOf(b) > areaOf(a) ? b : a));
          const { base, holding, from, to } = largest;
          const room = y(base) - y(base + sizeOf(holding)) >= 14 ? x(to) - x(from) : 0;
          const label = [`${run} ${holding.name}`, String(run)].find((text) => text.length * 7 + 10 < room);
          return (
            <a key={run} href={`#/runs/${run}/memory`} tabindex={-1}>
              <path class="band" d={its.map(outline).join("")} fill={colors(run)} />
              <path class="band-top" d={its.map(topEdge).join("")} stroke={colors(run)} />
              <text class="on-band" x={x(from) + 6} y={y(base + sizeOf(holding) / 2) + 4}>
                {label}
              </text>
            </a>
          );
        })}
        {limit && limit.bytes <= most && (
          <g class="limit">
            <line x1={leftMargin} x2={width - rightMargin} y1={y(limit.bytes)} y2={y(limit.bytes)} />
            <text x={width - rightMargin - 4} y={y(limit.bytes) - 5} text-anchor="end">
              {limit.label} {bytesText(limit.bytes)}
            </text>
          </g>
        )}
        {pointer !== undefined && <line class="cursor" x1={pointer} x2={pointer} y1={top} y2={height - bottom} />}
      </svg>
      {pointer !== undefined && (
        <Tip
          time={moment}
          blocks={blocks.filter(({ from, to }) => from <= moment && moment < to)}
          colors={colors}
          side={pointer > width / 2 ? { right: `${width - pointer + 12}px` } : { left: `${pointer + 12}px` }}
        />
      )}
      <div class="legend">
        {[...byRun].slice(-mostNamed).map(([run, [first]]) => (
          <a key={run} href={`#/runs/${run}/memory`}>
            <Swatch color={colors(run)} />
            {run} {first?.holding.name}
          </a>
        ))}
        {byRun.size > mostNamed && <span class="faint">and {byRun.size - mostNamed} earlier</span>}
      </div>
    </div>
  );
}

/** From the first of them, or `longest` seconds back, to `until` or else the last one's end. */
export function periodOf(holdings: Holding[], longest = Number.POSITIVE_INFINITY, until?: number): Range {
  const end = Math.max(until ?? 0, ...holdings.map(({ to }) => to ?? Date.now() / 1000));
  return [Math.min(Math.max(Math.min(...holdings.map(({ from }) => from)), end - longest), end - 0.001), end];
}
