import type { Run } from "../api.ts";
import { useAnswer } from "../hooks.ts";
import { setting } from "../route.ts";
import { Card, Choice, Problem } from "./basics.tsx";

const looks: Record<string, string> = { "+": "added", "-": "removed", "@": "faint" };
const mostLines = 2000;

function Patch({ patch }: { patch: string }) {
  const lines = patch
    .trimEnd()
    .split("\n")
    .slice(patch.startsWith("---") ? 2 : 0);
  return (
    <pre class="patch">
      {lines.slice(0, mostLines).map((line, index) => (
        <div key={index} class={looks[line.charAt(0)]}>
          {line}
        </div>
      ))}
      {lines.length > mostLines && <div class="faint">`engine diff` prints the rest.</div>}
    </pre>
  );
}

/** From one script's frozen code to that of any of `others`. */
export function CodeChanges({ base, others }: { base: Run; others: Run[] }) {
  const other = others.find(({ id }) => String(id) === setting("code")) ?? others[0];
  const { data, error } = useAnswer("code", { targets: [String(base.id), String(other?.id)] }, 0);
  const tools = (
    <div class="chips">
      <span class="faint">
        from {base.id} {base.name} to
      </span>
      {others.map(({ id, name }, index) => (
        <Choice key={id} name="code" value={index === 0 ? "" : String(id)}>
          {id} {name}
        </Choice>
      ))}
    </div>
  );
  return (
    <Card title="Code" tools={tools}>
      <Problem error={error} />
      {data === null && (
        <p class="waiting short">It differs, but one of them ran in place, so its code was not kept.</p>
      )}
      {data?.length === 0 && <p class="waiting short">They ran the same code.</p>}
      {data?.map(({ file, change, patch }) => (
        <details key={file} class="change" open={data.length < 10}>
          <summary>
            {file} <span class="faint">{change}</span>
          </summary>
          <Patch patch={patch} />
        </details>
      ))}
    </Card>
  );
}
