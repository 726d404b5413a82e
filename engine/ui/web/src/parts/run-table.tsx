import { useLayoutEffect } from "preact/hooks";
import { own, type Run } from "../api.ts";
import { type Colors, mostPlotted } from "../colors.ts";
import * as format from "../format.ts";
import { metricsOf } from "../live.ts";
import { amend, setting } from "../route.ts";
import { bestOf, commonGoal, goalOf, winnersOf } from "../scores.ts";
import { Actions } from "./actions.tsx";
import { Badge, Meter, Winner } from "./basics.tsx";
import { Tags } from "./note.tsx";

/** The address holds "seconds", or "-seconds" for the largest first. */
export function sorting(): { sort: string; descending: boolean } {
  const given = setting("sort") || "state";
  return { sort: given.replace(/^-/, ""), descending: given.startsWith("-") };
}

function Heading({ label, by, numeric, rises }: { label: string; by: string; numeric?: true; rises?: boolean }) {
  const { sort, descending } = sorting();
  const largestFirst = sort === by ? !descending : (rises ?? /accuracy|^(id|epoch|seconds|memory)$/.test(by));
  return (
    <th class={numeric && "number"} aria-sort={sort !== by ? undefined : descending ? "descending" : "ascending"}>
      <button type="button" onClick={() => amend({ sort: `${largestFirst ? "-" : ""}${by}`, page: "" })}>
        {label}
      </button>
    </th>
  );
}

/** The arrow keys move to the same column of the next row. */
export function moveBetweenRows(event: KeyboardEvent): void {
  const cell = (event.target as HTMLElement).closest("td");
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (!cell || !step) return;
  const row = cell.closest("table")?.rows[(cell.closest("tr")?.rowIndex ?? 0) + step];
  const controls = "a, input, button";
  const next = row?.cells[cell.cellIndex]?.querySelector<HTMLElement>(controls) ?? row?.querySelector("a");
  if (!next) return;
  next.focus();
  event.preventDefault();
}

function Name({ run }: { run: Run }) {
  const params = format.paramsText(run.seed === null ? run.params : { ...run.params, seed: run.seed });
  const words = [params, run.note.replaceAll("\n", " ")].filter(Boolean).join("  ·  ");
  return (
    <td class="name" data-state={run.state}>
      <div>
        <a href={`#/runs/${run.id}`} title={run.name}>
          {run.name}
        </a>
        {run.sweep && (
          <a class="tag" href={`#/sweeps/${run.sweep}`}>
            {run.sweep} trial {run.point}
          </a>
        )}
        {run.kind !== "fit" && <span class="tag">{run.kind}</span>}
        <Tags tags={run.tags} />
        <small title={words}>{words}</small>
      </div>
    </td>
  );
}

/** What the runs of one table share. */
interface Columns {
  metrics: string[];
  goal?: string;
  digits: number;
  winners: Set<number>;
}

function Best({ run, columns: { goal, digits, winners } }: { run: Run; columns: Columns }) {
  const best = bestOf(run);
  if (best === undefined) return <td />;
  return (
    <td class="number best" title={`${goalOf(run)}, at epoch ${run.best?.epoch}`}>
      {winners.has(run.id) && <Winner title={`The ${goal} of the runs shown`} />}
      {!goal && <small>{run.monitor} </small>}
      <strong>{format.metricText(best, digits)}</strong>
    </td>
  );
}

function Figures({ run, columns, color }: { run: Run; columns: Columns; color: string }) {
  const { metrics } = columns;
  if (run.state === "queued" || (run.state === "failed" && run.epoch === 0)) {
    return (
      <td colSpan={metrics.length + 5} class="why" title={run.message}>
        {run.message || run.reason}
      </td>
    );
  }
  const [done, latest] = [run.progress ?? undefined, metricsOf(run)];
  return (
    <>
      <td>
        <div class="progress">
          {done !== undefined && <Meter share={done} color={run.state === "running" ? color : undefined} />}
          {done === undefined ? `epoch ${format.epochText(run)}` : format.epochText(run)}
        </div>
      </td>
      <Best run={run} columns={columns} />
      {metrics.map((metric) => (
        <td class="number" key={metric}>
          {format.metricText(own(latest, metric))}
        </td>
      ))}
      <td class="number">{format.timeLeft(run) || <span class="faint">{format.durationText(run.seconds)}</span>}</td>
      <td class="number faint">
        {format.bytesText(run.state === "running" && run.memory.measured ? run.memory.reserved : run.memory.peak)}
      </td>
      <td class="faint">{run.devices.join(", ")}</td>
    </>
  );
}

interface Props {
  runs: Run[];
  picked: number[];
  colors: Colors;
  metrics: string[];
}

export function RunTable({ runs, picked, colors, metrics: wanted }: Props) {
  // A row that moves loses the focus.
  const focused = document.activeElement;
  useLayoutEffect(() => {
    if (focused instanceof HTMLElement && document.activeElement !== focused) focused.focus({ preventScroll: true });
  });
  const sortedBy = /^metrics\.(.*)/s.exec(sorting().sort)?.[1];
  const metrics = [...new Set([...wanted, ...(sortedBy ? [sortedBy] : [])])];
  const goal = commonGoal(runs);
  const columns = { metrics, goal, digits: format.digitsFor(runs.map(bestOf)), winners: winnersOf(runs) };
  const toggle = (id: number) =>
    amend({ pick: (picked.includes(id) ? picked.filter((other) => other !== id) : [...picked, id]).join(",") });
  return (
    <div class="scroller">
      <table class="runs" aria-label="Runs" onKeyDown={moveBetweenRows}>
        <thead>
          <tr>
            <th aria-label="Plot" />
            <Heading label="ID" by="id" numeric />
            <Heading label="Name" by="name" />
            <Heading label="State" by="state" />
            <Heading label="Epochs" by="epoch" />
            <Heading label={goal ?? "Best"} by="best" numeric rises={goal?.startsWith("highest ") ?? false} />
            {metrics.map((metric) => (
              <Heading key={metric} label={`last ${metric}`} by={`metrics.${metric}`} numeric />
            ))}
            <Heading label="Time" by="seconds" numeric />
            <Heading label="Memory" by="memory" numeric />
            <th>Device</th>
            <th aria-label="Actions" />
          </tr>
        </thead>
        <tbody>
          {runs.map((run) => (
            <tr key={run.id}>
              <td class="pick">
                <input
                  type="checkbox"
                  aria-label={`Plot ${run.id} ${run.name}`}
                  style={{ accentColor: colors(run.id) }}
                  checked={picked.includes(run.id)}
                  disabled={picked.length >= mostPlotted && !picked.includes(run.id)}
                  onChange={() => toggle(run.id)}
                />
              </td>
              <td class="number faint">{run.id}</td>
              <Name run={run} />
              <td>
                <Badge state={run.state} title={run.message || run.reason} />
                {run.warning && <Badge state="warning" title={run.warning} />}
              </td>
              <Figures run={run} columns={columns} color={colors(run.id)} />
              <td>
                <Actions of={run} compact />
              </td>
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
}
