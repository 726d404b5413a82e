import { isTable, type Json, type Run, type Table } from "../api.ts";

/** By the paths that `--set` takes, in which a layer or a callback goes by its name. */
export function flattened(table: Table): Map<string, string> {
  const rows = new Map<string, string>();
  const add = (path: string, value: Json) => {
    if (isTable(value)) {
      for (const [key, item] of Object.entries(value)) add(`${path}.${key}`, item);
    } else if (Array.isArray(value) && value.length > 0 && value.every(isTable)) {
      const names = value.map((item) => item.name ?? item.plugin);
      for (const [index, item] of value.entries()) {
        const name = names[index];
        add(`${path}.${typeof name === "string" && name && names.indexOf(name) === index ? name : index}`, item);
      }
    } else if (value !== null) {
      rows.set(path, typeof value === "string" ? value : JSON.stringify(value));
    }
  };
  for (const [key, value] of Object.entries(table)) add(key, value);
  return rows;
}

/** Its experiment, with what `engine set` has changed since. */
export function settingsOf({ experiment = {}, changes = [] }: Run): Map<string, string> {
  const rows = flattened(experiment);
  // The experiment itself has its latest number of epochs.
  for (const { key, value, step } of changes.filter(({ key }) => key !== "fit.epochs")) {
    const change = `${value} ${step === null ? "when it next runs" : `from step ${step}`}`;
    rows.set(key, rows.has(key) ? `${rows.get(key)}, then ${change}` : change);
  }
  return rows;
}

export function Key({ path }: { path: string }) {
  const cut = path.lastIndexOf(".") + 1;
  return (
    <th scope="row">
      <span class="faint">{path.slice(0, cut)}</span>
      {path.slice(cut)}
    </th>
  );
}

/** A long one is cut to a few lines, and is whole in its tooltip. */
export function Value({ text, isMarked }: { text?: string; isMarked: boolean }) {
  if (text === undefined) return <td class="faint">not set</td>;
  return (
    <td title={text.length > 80 ? text : undefined}>
      <div>{isMarked ? <mark>{text}</mark> : text}</div>
    </td>
  );
}

export function SettingsTable({ rows, marked = [] }: { rows: Map<string, string>; marked?: string[] }) {
  return (
    <table class="settings">
      <tbody>
        {[...rows].map(([path, value]) => (
          <tr key={path}>
            <Key path={path} />
            <Value text={value} isMarked={marked.includes(path)} />
          </tr>
        ))}
      </tbody>
    </table>
  );
}
