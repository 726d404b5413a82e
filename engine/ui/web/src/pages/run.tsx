import { type MemoryFigures, own, type Run, type ShownRun } from "../api.ts";
import { CurvesCard } from "../charts/curves.tsx";
import { periodOf, Timeline } from "../charts/timeline.tsx";
import { usualColor } from "../colors.ts";
import * as format from "../format.ts";
import { useAnswer, useTick, useTitle } from "../hooks.ts";
import { fresh, metricsOf, news } from "../live.ts";
import { Actions } from "../parts/actions.tsx";
import { Badge, Card, Figure, Meter, Problem, Prose } from "../parts/basics.tsx";
import { Files } from "../parts/files.tsx";
import { Log } from "../parts/log.tsx";
import { Note, Tags } from "../parts/note.tsx";
import { flattened, SettingsTable, settingsOf } from "../parts/settings.tsx";
import { Steady, useAim } from "../parts/steady.tsx";
import { comparison } from "../route.ts";
import { bestOf, goalOf } from "../scores.ts";

const tabs = { curves: "Curves", settings: "Settings", events: "Events", log: "Log", files: "Files", memory: "Memory" };

function Summary({ run }: { run: Run }) {
  const [done, latest, best] = [run.progress ?? undefined, metricsOf(run), bestOf(run)];
  return (
    <dl class="figures">
      <Figure
        label={run.kind === "fit" ? "Epochs" : "Batches"}
        value={run.kind === "fit" ? format.epochText(run) : format.countText(run.step)}
      >
        {done === undefined ? `step ${format.countText(run.step)}` : <Meter share={done} color="var(--accent)" />}
      </Figure>
      <Figure label="Time" value={format.durationText(run.seconds)}>
        {format.timeLeft(run) || (run.step_time > 0 && `${format.durationText(run.step_time)} a step`)}
      </Figure>
      {best !== undefined && (
        <Figure label={format.sentence(goalOf(run))} value={format.metricText(best)}>
          at epoch {run.best?.epoch}
        </Figure>
      )}
      {format
        .rankedMetrics(Object.keys(latest))
        .filter((metric, index) => index < 3 || metric === run.monitor || metric.startsWith("test_"))
        .map((metric) => {
          const atBest = run.best && metric !== run.monitor && own(run.best.metrics, metric);
          return (
            <Figure
              key={metric}
              label={metric.startsWith("test_") ? metric : `Last ${metric}`}
              value={format.metricText(latest[metric])}
            >
              {typeof atBest === "number" && `${format.metricText(atBest)} at best epoch`}
            </Figure>
          );
        })}
      <Figure label="Peak memory" value={format.bytesText(run.memory.peak)}>
        {run.devices.length > 0 && `on ${run.devices.join(", ")}`}
      </Figure>
    </dl>
  );
}

function Events({ run }: { run: ShownRun }) {
  return (
    <Card>
      <table class="events" aria-label="Events">
        <thead>
          <tr>
            <th>Time</th>
            <th class="number">Step</th>
            <th>Event</th>
            <th>What happened</th>
          </tr>
        </thead>
        <tbody>
          {run.events.map(({ time, step, kind, message }) => (
            <tr key={`${time} ${kind}`}>
              <td class="faint">{format.timeText(time)}</td>
              <td class="number">{format.countText(step)}</td>
              <td>
                <Badge state={kind} />
              </td>
              <td class="prose">
                <Prose text={message} />
              </td>
            </tr>
          ))}
        </tbody>
      </table>
    </Card>
  );
}

function MemorySummary({ figures }: { figures: MemoryFigures }) {
  return (
    <dl class="figures">
      <Figure label="Measured" value={format.bytesText(figures.measured)}>
        in its first steps
      </Figure>
      <Figure label="Reserved" value={format.bytesText(figures.reserved)}>
        kept from other runs
      </Figure>
      <Figure label="Peak" value={format.bytesText(figures.peak)}>
        the most that it has used
      </Figure>
    </dl>
  );
}

function Memory({ run }: { run: Run }) {
  const holdings = useAnswer("holdings", { targets: [String(run.id)] }, `${news.moves} ${useTick(1000)}`).data ?? [];
  const limit = run.memory.peak ? { label: "peak", bytes: run.memory.peak } : undefined;
  return (
    <>
      <Card title={`On ${run.devices.join(", ") || "its device"}`}>
        <MemorySummary figures={run.memory} />
        {holdings.length > 0 && (
          <Timeline holdings={holdings} period={periodOf(holdings)} colors={() => usualColor(1)} limit={limit} />
        )}
      </Card>
      {run.memory.host && (
        <Card title="On the host">
          <MemorySummary figures={run.memory.host} />
        </Card>
      )}
    </>
  );
}

function CompareWith({ run }: { run: Run }) {
  const open = (event: SubmitEvent) => {
    event.preventDefault();
    location.hash = comparison([run.id, String(new FormData(event.currentTarget as HTMLFormElement).get("other"))]);
  };
  return (
    <form class="search short" onSubmit={open}>
      <input
        name="other"
        inputMode="numeric"
        pattern="\d+"
        required
        aria-label="Compare with run"
        placeholder="Compare with run…"
      />
    </form>
  );
}

export function RunPage({ id, tab }: { id: string; tab: string }) {
  const { data, error } = useAnswer("show", { targets: [id] }, news.moves + (tab === "events" ? news.epochs : 0));
  useTitle(`${id} ${data?.name ?? ""}`);
  const { isAiming, handlers } = useAim();
  if (!data || !("events" in data)) return <Problem error={error} />;
  const run = fresh(data);
  return (
    <>
      <Steady isHeld={isAiming}>
        <div class="heading">
          <h1>
            <span class="faint">{run.id}</span> {run.name}
          </h1>
          <Badge state={run.state} />
          <p class="faint">
            {run.reason !== "finished" && run.reason !== run.state && <span>{run.reason.replaceAll("_", " ")}</span>}
            {run.sweep && (
              <a href={`#/sweeps/${run.sweep}`}>
                sweep {run.sweep}, trial {run.point}
              </a>
            )}
            {run.after.map((other) => (
              <a key={other} href={`#/${other.startsWith("s") ? "sweeps" : "runs"}/${other}`}>
                after {other}
              </a>
            ))}
            {run.cleaned && <span>cleaned</span>}
            <Tags tags={run.tags} />
            {run.attached?.what && <span>{run.attached.what}</span>}
            {run.slurm?.job && (
              <span>
                Slurm job {run.slurm.job}
                {run.slurm.node && ` on ${run.slurm.node}`}
              </span>
            )}
            <span>{format.paramsText(run.params)}</span>
          </p>
          <Actions of={run} />
        </div>
        {run.warning && (
          <p class="note" data-tone="warning">
            {run.warning}
          </p>
        )}
        {run.message && (
          <p class="note" data-tone={run.state}>
            <Prose text={run.message} />
          </p>
        )}
        <Card>
          <Summary run={run} />
          <Note key={run.id} of={run} />
        </Card>
      </Steady>
      <nav class="tabs" aria-label="About this run" {...handlers}>
        {Object.entries(tabs).map(([path, title]) => (
          <a key={path} href={`#/runs/${id}/${path}`} aria-current={path === tab ? "page" : undefined}>
            {title}
          </a>
        ))}
        <CompareWith run={run} />
      </nav>
      {tab === "curves" && run.kind === "fit" && <CurvesCard title="Metrics" runs={[run]} />}
      {tab === "curves" && run.kind !== "fit" && <p class="waiting short">It does not train, so it has no curves.</p>}
      {tab === "settings" && (
        <div class="halves">
          <Card title="Experiment">
            <SettingsTable
              rows={settingsOf(run)}
              marked={[...Object.keys(run.params), ...(run.changes ?? []).map(({ key }) => key)]}
            />
          </Card>
          {Object.keys(run.settings).length > 0 && (
            <Card title="The script's settings">
              <SettingsTable rows={flattened(run.settings)} />
            </Card>
          )}
          <Card title="What made it">
            <SettingsTable
              rows={flattened({ folder: run.dir, submitted: format.timeText(run.submitted_at), ...run.provenance })}
            />
          </Card>
        </div>
      )}
      {tab === "events" && <Events run={run} />}
      {tab === "log" && <Log run={run} />}
      {tab === "files" && <Files run={run} />}
      {tab === "memory" && <Memory run={run} />}
    </>
  );
}
