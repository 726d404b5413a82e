import { type Metrics, own } from "../api.ts";
import { CurvesCard } from "../charts/curves.tsx";
import { distinctColors, mostPlotted } from "../colors.ts";
import { digitsFor, durationText, epochText, metricText, rankedMetrics } from "../format.ts";
import { useAnswer, useTitle } from "../hooks.ts";
import { fresh, news } from "../live.ts";
import { Card, Choice, Empty, Problem, Swatch, Winner } from "../parts/basics.tsx";
import { CodeChanges } from "../parts/code-changes.tsx";
import { flattened, Key, settingsOf, Value } from "../parts/settings.tsx";
import { positiveIntegers, setting } from "../route.ts";
import { bestOf, commonGoal, goalOf, winnersOf } from "../scores.ts";

type Row = [path: string, values: (string | undefined)[]];

const differs = ([, values]: Row) => values.some((value) => value !== values[0]);

export function ComparePage({ ids: text }: { ids: string }) {
  useTitle(`Compare ${text}`);
  const ids = positiveIntegers(text).slice(0, mostPlotted);
  const { data, error } = useAnswer("find", { ids, experiments: true }, news.moves);
  if (!data) return <Problem error={error} />;
  const runs = data.runs.map(fresh);
  if (runs.length < 2) {
    return (
      <Empty title="It takes two runs to compare">
        <a href="#/runs">Tick them in the table</a>
      </Empty>
    );
  }
  const colors = distinctColors(runs.map(({ id }) => id));
  const settings = runs.map((run) => new Map([...settingsOf(run), ...flattened({ script: run.settings ?? {} })]));
  const paths = [...new Set(settings.flatMap((one) => [...one.keys()]))];
  const all = paths.map((path): Row => [path, settings.map((one) => one.get(path))]);
  const [goal, winners] = [commonGoal(runs), winnersOf(runs)];
  const texts = (values: (number | null | undefined)[]) => values.map((value) => metricText(value, digitsFor(values)));
  const rowsOf = (label: (metric: string) => string, tables: Metrics[]) =>
    rankedMetrics(tables.flatMap(Object.keys)).map(
      (metric): Row => [label(metric), texts(tables.map((table) => own(table, metric)))],
    );
  const scores = texts(runs.map(bestOf));
  const results: Row[] = [
    [
      goal ?? "best",
      runs.map((run, index) => (goal || !scores[index] ? scores[index] : `${goalOf(run)} ${scores[index]}`)),
    ],
    ["best epoch", runs.map(({ best }) => String(best?.epoch ?? ""))],
    ...rowsOf(
      (metric) => `${metric} at best epoch`,
      runs.map(({ best }) => best?.metrics ?? {}),
    ).filter(([label]) => !goal || label !== `${runs[0]?.monitor} at best epoch`),
    ...rowsOf(
      (metric) => (metric.startsWith("test_") ? metric : `last ${metric}`),
      runs.map(({ metrics }) => metrics),
    ),
    ["state", runs.map(({ state }) => state)],
    ["epochs", runs.map(epochText)],
    ["time", runs.map(({ seconds }) => durationText(seconds))],
    ...(runs.some(({ note }) => note) ? [["note", runs.map(({ note }) => note)] as Row] : []),
  ];
  const [firstScript, ...otherScripts] = runs.filter(({ workdir }) => workdir !== null);
  const table = (rows: Row[], marksDifferences: boolean) => (
    <div class="scroller">
      <table class="settings compared">
        <thead>
          <tr>
            <th aria-label="Key" />
            {runs.map((run) => (
              <th key={run.id}>
                <a href={`#/runs/${run.id}`}>
                  <Swatch color={colors(run.id)} />
                  {run.id} {run.name}
                </a>
                {winners.has(run.id) && <Winner title={`${run.id} has the ${goal}`} />}
              </th>
            ))}
          </tr>
        </thead>
        <tbody>
          {rows.map(([path, values]) => (
            <tr key={path}>
              <Key path={path} />
              {values.map((value, index) => (
                <Value
                  key={runs[index]?.id}
                  text={value}
                  isMarked={marksDifferences ? value !== values[0] : path === goal && winners.has(runs[index]?.id ?? 0)}
                />
              ))}
            </tr>
          ))}
        </tbody>
      </table>
    </div>
  );
  const different = all.filter(differs);
  const tools = (
    <>
      <span class="faint grow">
        {different.length} of {all.length} differ
      </span>
      <Choice name="show" value="all" toggles>
        Show the same ones too
      </Choice>
    </>
  );
  return (
    <>
      <div class="heading">
        <h1>Comparing {runs.length} runs</h1>
      </div>
      <CurvesCard title="Curves" runs={runs} colors={colors} most={12} />
      <Card title="Results">{table(results, false)}</Card>
      <Card title="Settings" tools={tools}>
        {table(setting("show") === "all" ? all : different, true)}
      </Card>
      {firstScript && otherScripts.length > 0 && <CodeChanges base={firstScript} others={otherScripts} />}
    </>
  );
}
