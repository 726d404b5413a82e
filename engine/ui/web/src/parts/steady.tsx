// Nothing may move under a pointer that is about to press it.

import type { ComponentChildren } from "preact";
import { useEffect, useRef, useState } from "preact/hooks";

/** A finger leaves between two taps. */
const lingering: Record<string, number> = { touch: 5000 };

/** Whether the pointer is on the element that has `handlers`, or has only just left it. */
export function useAim() {
  const [isAiming, setAiming] = useState(false);
  const leaving = useRef(0);
  useEffect(() => () => clearTimeout(leaving.current), []);
  const aim = () => {
    clearTimeout(leaving.current);
    setAiming(true);
  };
  const onPointerLeave = ({ pointerType }: PointerEvent) => {
    leaving.current = setTimeout(() => setAiming(false), lingering[pointerType] ?? 400);
  };
  return { isAiming, handlers: { onPointerDown: aim, onPointerMove: aim, onPointerLeave } };
}

/** While `isHeld`, rows keep their places and new ones come below. An answer to another `question` starts afresh. */
export function useHeldOrder<T>(rows: T[], keyOf: (row: T) => number, isHeld: boolean, question: unknown): T[] {
  const shown = useRef({ rows, question });
  const latest = new Map(rows.map((row) => [keyOf(row), row]));
  const kept = isHeld && shown.current.question === question ? shown.current.rows : [];
  const placed = new Set(kept.map(keyOf));
  const held = [...kept.map((row) => latest.get(keyOf(row)) ?? row), ...rows.filter((row) => !placed.has(keyOf(row)))];
  shown.current = { rows: held, question };
  return held;
}

/** While `isHeld`, it keeps its height, so that what is below stays where it is. */
export function Steady({ isHeld, children }: { isHeld: boolean; children: ComponentChildren }) {
  const box = useRef<HTMLDivElement>(null);
  const height = isHeld ? box.current?.getBoundingClientRect().height : undefined;
  return (
    <div class="steady" ref={box} style={height === undefined ? {} : { height: `${height}px`, overflow: "clip" }}>
      {children}
    </div>
  );
}
