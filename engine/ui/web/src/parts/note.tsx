import { useLayoutEffect, useRef, useState } from "preact/hooks";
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
  const unsaved = useRef<string | undefined>(undefined);
  const save = () => {
    const text = unsaved.current;
    if (text === undefined) return;
    ask("note", { targets: [String(of.id)], text }).then(
      () => {
        if (unsaved.current !== text) return;
        unsaved.current = undefined;
        setDraft(undefined);
      },
      (error: Error) => refuse(error.message),
    );
  };
  // Going back, or reloading, leaves the box without a blur.
  useLayoutEffect(() => {
    addEventListener("beforeunload", save);
    return () => {
      removeEventListener("beforeunload", save);
      save();
    };
  }, []);
  return (
    <div class="memo">
      <textarea
        aria-label="Note"
        placeholder="Add a note"
        rows={1}
        value={draft ?? of.note}
        onInput={({ currentTarget }) => {
          unsaved.current = currentTarget.value;
          setDraft(currentTarget.value);
        }}
        onBlur={save}
      />
      <small aria-live="polite">{draft !== undefined && "It is saved when you leave this box."}</small>
    </div>
  );
}
