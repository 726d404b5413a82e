import { useEffect, useRef } from "preact/hooks";
import { states } from "../api.ts";
import { CurvesCard } from "../charts/curves.tsx";
import { distinctColors, mostPlotted } from "../colors.ts";
import { countText } from "../format.ts";
import { useAnswer, useTitle } from "../hooks.ts";
import { fresh, metricsOf, news } from "../live.ts";
import { Card, Choice, Empty, Pager, Problem, pageOffset } from "../parts/basics.tsx";
import { DeviceBar, useDevices } from "../parts/device-bar.tsx";
import { Icon } from "../parts/icon.tsx";
import { shownMetrics } from "../parts/metric-chooser.tsx";
import { RunTable, sorting } from "../parts/run-table.tsx";
import { Steady, useAim, useHeldOrder } from "../parts/steady.tsx";
import { amend, comparison, positiveIntegers, setting } from "../route.ts";

const pageSize = 50;
const plottedUnasked = 6;
const usualMetrics = 3;

function Search() {
  const input = useRef<HTMLInputElement>(null);
  const words = setting("q");

  useEffect(() => {
    const focusOnSlash = (event: KeyboardEvent) => {
      if (event.key !== "/" || event.target === input.current) return;
      event.preventDefault();
      input.current?.select();
      input.current?.focus();
    };
    addEventListener("keydown", focusOnSlash);
    return () => removeEventListener("keydown", focusOnSlash);
  }, []);

  return (
    <label class="search">
      <Icon name="search" />
      <input
        ref={input}
        type="search"
        aria-label="Filter runs"
        placeholder="Name, tag:v1, s3, val_loss<0.3"
        autocomplete="off"
        value={words}
        onInput={({ currentTarget }) => amend({ q: currentTarget.value, page: "" })}
      />
      <kbd>/</kbd>
    </label>
  );
}

function Welcome() {
  return (
    <Empty title="There are no runs yet">
      <p>Start one in a terminal, and it appears here as it trains.</p>
      <pre>engine run experiment.toml --detach</pre>
      <p>To try this page with no data and no model, save this as experiment.toml:</p>
      <pre>
        {[
          "[model]",
          'plugin = "replay"',
          "metrics = { loss = [1.0, 0.6, 0.45, 0.38, 0.35] }",
          'step_time = "2s"',
          "",
          "[fit]",
          "epochs = 20",
        ].join("\n")}
      </pre>
    </Empty>
  );
}

export function RunsPage() {
  useTitle("Runs");
  const [search, order] = [setting("q"), sorting()];
  const state = states.find((known) => known === setting("state"));
  const followsMetrics = /[<>=]/.test(search) || !["id", "name", "state"].includes(order.sort);
  const query = { search, state, ...order, offset: pageOffset(pageSize), limit: pageSize };
  const { data, error, question } = useAnswer("find", query, news.moves + (followsMetrics ? news.epochs : 0));
  const picked = positiveIntegers(setting("pick")).slice(0, mostPlotted);
  const pickedRuns = useAnswer("find", { ids: picked }, news.moves).data?.runs ?? [];
  const { devices, holdings, error: devicesError } = useDevices();

  const { isAiming, handlers } = useAim();
  const runs = useHeldOrder(data?.runs ?? [], ({ id }) => id, isAiming, question).map(fresh);
  const isOutOfOrder = runs.some(({ id }, index) => id !== data?.runs[index]?.id);
  const available = runs.flatMap((run) => Object.keys(metricsOf(run)));
  const started = runs.filter((run) => run.kind === "fit" && (run.epoch > 0 || run.state === "running"));
  const plotted = picked.length > 0 ? pickedRuns.map(fresh) : started.slice(0, plottedUnasked);
  const colors = distinctColors(plotted.map(({ id }) => id).sort((a, b) => a - b));
  const all = Object.values(data?.counts ?? {}).reduce((sum, count) => sum + count, 0);

  const tools = (
    <>
      <Search />
      <div class="chips">
        <Choice name="state" value="">
          All <b>{countText(all)}</b>
        </Choice>
        {states
          .filter((known) => data?.counts[known] || known === state)
          .map((known) => (
            <Choice key={known} name="state" value={known} toggles>
              {known} <b>{countText(data?.counts[known] ?? 0)}</b>
            </Choice>
          ))}
      </div>
      {picked.length > 0 && (
        <button type="button" class="quiet" onClick={() => amend({ pick: "" })}>
          Clear
        </button>
      )}
      {picked.length > 1 ? (
        <a class="button primary" href={comparison(picked)}>
          Compare {picked.length} runs
        </a>
      ) : (
        <span class="faint">Tick runs to plot and compare them</span>
      )}
    </>
  );
  if ((!data && !error) || (devices.length === 0 && !devicesError)) return null;
  const isEmpty = data && all === 0 && !search && !document.activeElement?.matches("input");
  return (
    <>
      <h1 class="unseen">Runs</h1>
      <Steady isHeld={isAiming}>
        <Problem error={devicesError} />
        <div class="devices">
          {devices.map((device) => (
            <DeviceBar key={device.name} device={device} holdings={holdings} colors={colors} />
          ))}
        </div>
        {!isEmpty && (
          <CurvesCard title="Curves" runs={plotted} colors={colors} most={usualMetrics} others={available} />
        )}
      </Steady>
      {isEmpty ? (
        <Card>
          <Welcome />
        </Card>
      ) : (
        <Card>
          <Steady isHeld={isAiming}>
            <header>{tools}</header>
          </Steady>
          <Problem error={error} />
          <div {...handlers}>
            {runs.length > 0 && (
              <RunTable
                runs={runs}
                picked={picked}
                colors={colors}
                metrics={shownMetrics(available, runs, usualMetrics)}
              />
            )}
          </div>
          {isOutOfOrder && <p class="held">The rows keep their places while you point at them.</p>}
          {data?.total === 0 && (
            <Empty title="No run matches">
              <a href="#/runs">Clear the filter</a>
            </Empty>
          )}
          <Pager total={data?.total ?? 0} size={pageSize} />
        </Card>
      )}
    </>
  );
}
