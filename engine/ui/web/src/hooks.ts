import { useEffect, useLayoutEffect, useRef, useState } from "preact/hooks";
import type { Answers } from "./api.ts";
import { ask, connection } from "./connection.ts";

export interface Loaded<T> {
  data?: T;
  error?: string;
  /** What `data` answers, as JSON. */
  question?: string;
}

const restPerWork = 4;

/**
 * Loads at once when `question` changes, and again when `version` does, but never so often as to keep the supervisor
 * busy. The last answer stays until there is another.
 */
export function useLoaded<T>(question: unknown, load: () => Promise<T>, version: unknown, leastRest = 400): Loaded<T> {
  const [loaded, setLoaded] = useState<Loaded<T>>({});
  const now = useRef({ load, version, wake: () => {}, inFlight: Promise.resolve<unknown>(null) }).current;
  Object.assign(now, { load, version });
  useEffect(() => {
    let isWanted = connection.status === "live";
    void (async () => {
      // Each key typed in a filter is a new question, and a stop would wait behind all their answers.
      await now.inFlight;
      while (isWanted) {
        const [asked, began] = [now.version, performance.now()];
        const loading = now.load().then(
          (data) => ({ data }),
          (error: Error) => ({ error: error.message }),
        );
        now.inFlight = loading;
        const outcome = await loading;
        if (!isWanted || connection.status !== "live") return;
        setLoaded({ ...outcome, question: JSON.stringify(question) });
        const rest = Math.max(leastRest, restPerWork * (performance.now() - began));
        await new Promise((wake) => setTimeout(wake, rest));
        if (isWanted && now.version === asked) await new Promise<void>((wake) => Object.assign(now, { wake }));
      }
    })();
    return () => {
      isWanted = false;
    };
  }, [JSON.stringify(question), connection.generation]);
  useEffect(() => now.wake(), [version]);
  return loaded;
}

export function useAnswer<Op extends keyof Answers>(op: Op, body: object, version: unknown, leastRest?: number) {
  return useLoaded([op, body], () => ask(op, body), version, leastRest);
}

/** A count that rises every `period` milliseconds while the tab can be seen. */
export function useTick(period: number): number {
  const [count, setCount] = useState(0);
  useEffect(() => {
    const timer = setInterval(() => document.hidden || setCount((before) => before + 1), period);
    return () => clearInterval(timer);
  }, [period]);
  return count;
}

export function useWidth() {
  const box = useRef<HTMLDivElement>(null);
  const [width, setWidth] = useState(0);
  useLayoutEffect(() => {
    const observer = new ResizeObserver(([entry]) => setWidth(Math.floor(entry?.contentRect.width ?? 0)));
    if (box.current) observer.observe(box.current);
    return () => observer.disconnect();
  }, []);
  return [box, width] as const;
}

export function useTitle(title: string): void {
  useEffect(() => {
    document.title = `${title} · engine`;
  }, [title]);
}
