import type { Run } from "../api.ts";
import { rankedMetrics } from "../format.ts";
import { amend, setting } from "../route.ts";

/** Those that have been chosen; or else `most` of `available`, the monitored first. */
export function shownMetrics(available: string[], runs: Run[], most = Number.POSITIVE_INFINITY): string[] {
  if (setting("metrics")) return setting("metrics").split("\n");
  const monitored = runs.flatMap(({ monitor }) => (monitor && available.includes(monitor) ? monitor : []));
  return [...new Set([...monitored, ...rankedMetrics(available)])].slice(0, most);
}

export function MetricChooser({ available, shown }: { available: string[]; shown: string[] }) {
  const toggle = (metric: string) =>
    amend({
      metrics: (shown.includes(metric) ? shown.filter((other) => other !== metric) : [...shown, metric]).join("\n"),
    });
  return (
    <>
      <button type="button" class="chip" popovertarget="metric-chooser" aria-pressed={setting("metrics") !== ""}>
        Metrics
      </button>
      <div id="metric-chooser" class="chooser" popover="auto">
        <h2>Metrics to show</h2>
        {rankedMetrics([...available, ...shown]).map((metric) => (
          <label key={metric}>
            <input type="checkbox" checked={shown.includes(metric)} onChange={() => toggle(metric)} />
            {metric}
          </label>
        ))}
        <button type="button" onClick={() => amend({ metrics: "" })}>
          The usual ones
        </button>
      </div>
    </>
  );
}
