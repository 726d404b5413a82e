import { useLayoutEffect, useRef } from "preact/hooks";
import type uPlot from "uplot";
import { countText, metricText } from "../format.ts";
import { useWidth } from "../hooks.ts";
import { theme } from "../theme.ts";
import { type Drawing, dataOf, makePlot, placeText } from "./plot.ts";

/** The chart in words, for those who cannot see it. */
function description({ series, unit }: Drawing): string {
  const drawn = series.filter(({ look, x }) => look !== "trail" && look !== "smooth" && x.length > 0);
  const parts = drawn.map(({ label, x, y, texts }) => {
    const values = texts ? [] : y.filter((value) => value !== null);
    const extent =
      values.length > 0 ? `, from ${metricText(Math.min(...values))} to ${metricText(Math.max(...values))}` : "";
    return `${label}: ${countText(x.length)} points up to ${placeText(x.at(-1) ?? 0, unit)}${extent}`;
  });
  return parts.join(". ");
}

export function Chart({ title, height, ...drawing }: Drawing & { title: string; height: number }) {
  const [box, width] = useWidth();
  const latest = useRef(drawing);
  const plot = useRef<uPlot | undefined>(undefined);
  latest.current = drawing;
  const looks = JSON.stringify([
    drawing.series.map(({ color, look }) => [color, look]),
    drawing.isLogarithmic,
    Boolean(drawing.marks),
    drawing.unit,
    theme(),
  ]);
  useLayoutEffect(() => {
    if (!box.current || width === 0) return;
    const made = makePlot(box.current, width, height, () => latest.current);
    plot.current = made;
    return () => made.destroy();
  }, [looks, width, height]);
  const words = description(drawing);
  const ends = drawing.series.map(({ x, y }) => [x[0], x.at(-1), y.at(-1)]);
  useLayoutEffect(
    () => plot.current?.setData(dataOf(latest.current)),
    [JSON.stringify([words, ends, drawing.range, drawing.limits])],
  );
  return <div class="chart" ref={box} style={{ height: `${height}px` }} role="img" aria-label={`${title}. ${words}`} />;
}
