import { useLayoutEffect, useRef } from "preact/hooks";
import type { Answers, Run } from "../api.ts";
import { ask } from "../connection.ts";
import { useLoaded, useTick } from "../hooks.ts";
import { Card, Problem } from "./basics.tsx";

/** The end of a run's log, which it follows unless it has been scrolled back. */
export function Log({ run }: { run: Run }) {
  const known = useRef<Answers["log"]>({ stamp: "unread" });
  const box = useRef<HTMLPreElement>(null);
  const isAtEnd = useRef(true);
  const load = async () => {
    // What is being read or copied stays as it is.
    const selection = getSelection();
    const isSelected = selection?.isCollapsed === false && box.current?.contains(selection.anchorNode);
    if (known.current.text && (!isAtEnd.current || isSelected)) return known.current;
    const answer = await ask("log", { targets: [String(run.id)], stamp: known.current.stamp });
    if (answer.text !== undefined) known.current = answer;
    return known.current;
  };
  const { data, error } = useLoaded(run.id, load, useTick(700));
  useLayoutEffect(() => {
    if (isAtEnd.current) box.current?.scrollTo(0, box.current.scrollHeight);
  }, [data]);
  const noteScroll = ({ currentTarget: log }: { currentTarget: HTMLElement }) => {
    isAtEnd.current = log.scrollHeight - log.scrollTop - log.clientHeight < 24;
  };
  const earlier = data?.whole === false && (
    <span class="faint">
      This is its end. <code>engine logs {run.id}</code> prints it all.
    </span>
  );
  return (
    <Card title="output.log" tools={earlier}>
      <Problem error={error} />
      <pre class="log" role="log" aria-live="off" ref={box} onScroll={noteScroll}>
        {data && (data.text || "It has printed nothing.")}
      </pre>
    </Card>
  );
}
