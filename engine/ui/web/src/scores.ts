import { own, type Run } from "./api.ts";

/** Its monitored metric, at its best epoch. */
export function bestOf({ best, monitor }: Run): number | undefined {
  return (best && monitor ? own(best.metrics, monitor) : undefined) ?? undefined;
}

/** "lowest val_loss", if all that are ranked at all are ranked by that. */
export function commonGoal(runs: Run[]): string | undefined {
  const goals = new Set(runs.filter((run) => bestOf(run) !== undefined).map(goalOf));
  return goals.size === 1 ? [...goals][0] : undefined;
}

export function goalOf({ mode, monitor }: Pick<Run, "mode" | "monitor">): string {
  return `${mode === "max" ? "highest" : "lowest"} ${monitor ?? "score"}`;
}

/** Those with the best score, if there are several to rank. As in a sweep, one that failed cannot win. */
export function winnersOf(runs: Run[]): Set<number> {
  const ranked = runs.filter((run) => bestOf(run) !== undefined && run.state !== "failed");
  if (ranked.length < 2 || !commonGoal(ranked)) return new Set();
  const loss = (run: Run) => (bestOf(run) ?? 0) * (run.mode === "max" ? -1 : 1);
  const least = Math.min(...ranked.map(loss));
  const winners = ranked.filter((run) => loss(run) === least);
  return new Set(winners.length < ranked.length ? winners.map(({ id }) => id) : []);
}
