import type { Sweep } from "../api.ts";
import { countText, durationText, timeText, valueText } from "../format.ts";
import { useAnswer, useTick, useTitle } from "../hooks.ts";
import { news } from "../live.ts";
import { Badge, Card, Empty, Meter, Pager, Problem, pageOffset } from "../parts/basics.tsx";
import { moveBetweenRows } from "../parts/run-table.tsx";
import { useAim, useHeldOrder } from "../parts/steady.tsx";

const pageSize = 50;

export function trialsText({ trials: { ended, planned } }: Sweep): string {
  return planned ? `${countText(ended)}/${countText(planned)}` : countText(ended);
}

export function SweepsPage() {
  useTitle("Sweeps");
  const { data, error, question } = useAnswer(
    "sweeps",
    { offset: pageOffset(pageSize), limit: pageSize },
    `${news.moves} ${useTick(1000)}`,
    1000,
  );
  const { isAiming, handlers } = useAim();
  const sweeps = useHeldOrder(data?.sweeps ?? [], ({ id }) => Number(id.slice(1)), isAiming, question);
  if (!data) return <Problem error={error} />;
  if (data.total === 0) {
    return (
      <Card>
        <Empty title="There are no sweeps yet">
          <p>Add this to an experiment file, and it becomes a run for each value.</p>
          <pre>{'[sweep.parameters]\n"optimizer.learning_rate" = [1e-4, 1e-3, 1e-2]'}</pre>
        </Empty>
      </Card>
    );
  }
  return (
    <>
      <div class="heading">
        <h1>Sweeps</h1>
      </div>
      <Card>
        <div class="scroller" {...handlers}>
          <table aria-label="Sweeps" onKeyDown={moveBetweenRows}>
            <thead>
              <tr>
                <th class="number">ID</th>
                <th>Name</th>
                <th>State</th>
                <th>Method</th>
                <th>Trials ended</th>
                <th class="number">Time</th>
                <th>Submitted</th>
              </tr>
            </thead>
            <tbody>
              {sweeps.map((sweep) => (
                <tr key={sweep.id}>
                  <td class="number faint">{sweep.id}</td>
                  <td class="name">
                    <div>
                      <a href={`#/sweeps/${sweep.id}`}>{sweep.name}</a>
                      <small>{sweep.note}</small>
                    </div>
                  </td>
                  <td>
                    <Badge state={sweep.state} title={sweep.message} />
                  </td>
                  <td>{valueText(sweep.settings.method)}</td>
                  <td>
                    <div class="progress">
                      {sweep.trials.planned ? <Meter share={sweep.trials.ended / sweep.trials.planned} /> : null}
                      {trialsText(sweep)}
                    </div>
                  </td>
                  <td class="number">{durationText(sweep.seconds)}</td>
                  <td class="faint">{timeText(sweep.submitted_at)}</td>
                </tr>
              ))}
            </tbody>
          </table>
        </div>
        <Pager total={data.total} size={pageSize} />
      </Card>
    </>
  );
}
