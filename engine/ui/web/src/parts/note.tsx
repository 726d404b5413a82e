import { useState } from "preact/hooks";
import { ask } from "../connection.ts";
import { refuse } from "./actions.tsx";

export function Tags({ tags }: { tags: string[] }) {
  return (
    <>
      {tags.map((tag) => (
        <a
          class="tag"
          key={tag}
          href={`#/runs?${new URLSearchParams({ q: /[ <>=]/.test(tag) ? `tag:"${tag}"` : `tag:${tag}` })}`}
        >
          {tag}
        </a>
      ))}
    </>
  );
}

export function Note({ of }: { of: { id: number | string; note: string } }) {
  const [draft, setDraft] = useState<string | undefined>(undefined);
  const save = () =>
    ask("note", { targets: [String(of.id)], text: draft }).then(
      () => setDraft(undefined),
      (error: Error) => refuse(error.message),
    );
  return (
    <div class="memo">
      <textarea
        aria-label="Note"
        placeholder="Add a note"
        rows={1}
        value={draft ?? of.note}
        onInput={({ currentTarget }) => setDraft(currentTarget.value)}
        onBlur={() => draft !== undefined && save()}
      />
      <small aria-live="polite">{draft !== undefined && "It is saved when you leave this box."}</small>
    </div>
  );
}
