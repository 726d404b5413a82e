// Figures in words, as the command line has them.

import type { Json, Run, Table } from "./api.ts";

export function metricText(value: number | null | undefined, digits = 4): string {
  if (value === undefined) return "";
  if (value === null) return "NaN";
  if (Number.isInteger(value) && value >= 1000 && value < 1e9) return String(value);
  const size = Math.abs(value);
  if (size !== 0 && (size < 1e-3 || size >= 1e6)) return value.toExponential(digits - 1);
  return value.toFixed(size !== 0 && size < 0.01 ? digits + 2 : digits);
}

/** Enough for metricText to tell `values` apart, within reason. */
export function digitsFor(values: (number | null | undefined)[]): number {
  const distinct = (digits: number) => new Set(values.map((value) => metricText(value, digits))).size;
  return [4, 5, 6].find((digits) => distinct(digits) === distinct(7)) ?? 7;
}

export function shortNumber(value: number, digits = 4): string {
  const rounded = Number(value.toPrecision(digits));
  const size = Math.abs(rounded);
  if (Number.isInteger(value) && size < 1e9) return String(value);
  return size >= 1e-4 && size < 1e6 ? String(rounded) : rounded.toExponential();
}

export function valueText(value: Json | undefined): string {
  if (value === undefined) return "";
  if (typeof value === "number") return shortNumber(value);
  return typeof value === "string" ? value : JSON.stringify(value);
}

export function countText(count: number): string {
  return count.toLocaleString("en");
}

export function bytesText(bytes: number | null): string {
  if (bytes === null) return "";
  if (bytes > 0 && bytes < 2 ** 20) return bytes < 1024 ? `${bytes} B` : `${Math.round(bytes / 1024)} KiB`;
  const [unit, size] = bytes >= 2 ** 30 ? ["GiB", bytes / 2 ** 30] : ["MiB", bytes / 2 ** 20];
  return bytes === 0 ? "0" : `${Number(size.toFixed(size < 10 || unit === "GiB" ? 1 : 0))} ${unit}`;
}

export function durationText(seconds: number): string {
  if (seconds > 0 && seconds < 1e-3) return `${shortNumber(seconds * 1e6, 2)}µs`;
  if (seconds < 1) return seconds <= 0 ? "0s" : `${shortNumber(seconds * 1000, 2)}ms`;
  const whole = Math.round(seconds);
  const padded = (count: number) => String(Math.floor(count) % 60).padStart(2, "0");
  if (whole < 60) return `${whole}s`;
  return whole < 3600
    ? `${Math.floor(whole / 60)}m ${padded(whole)}s`
    : `${Math.floor(whole / 3600)}h ${padded(whole / 60)}m`;
}

/** Of a sweep's objective or constraint. */
export function figureText(name: string, value: number | null | undefined): string {
  if (value === null || value === undefined) return "";
  return name === "peak_memory" ? bytesText(value) : name === "seconds" ? durationText(value) : metricText(value);
}

export function timeText(unixTime: number): string {
  return new Date(unixTime * 1000).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });
}

/** The end of a dotted key, or more of it if that says too little or is shared with another of `keys`. */
export function shortKey(key: string, keys: string[]): string {
  const ending = (path: string) =>
    path
      .split(".")
      .slice(/\.(type|enabled|rate)$/.test(path) ? -2 : -1)
      .join(".");
  return keys.some((other) => other !== key && ending(other) === ending(key)) ? key : ending(key);
}

export function paramsText(params: Table): string {
  const keys = Object.keys(params);
  return keys.map((key) => `${shortKey(key, keys)}=${valueText(params[key])}`).join("  ");
}

/** Without repeats, and with those that people look for first. */
export function rankedMetrics(names: string[]): string[] {
  const usual = ["loss", "val_loss", "val_accuracy", "accuracy"];
  const rank = (name: string) => (usual.includes(name) ? usual.indexOf(name) : name.endsWith("learning_rate") ? 9 : 8);
  return [...new Set(names)].sort((a, b) => rank(a) - rank(b) || a.localeCompare(b));
}

/** A script that decides its own length is given a million epochs. */
export function epochText(run: Run): string {
  return run.epochs >= 1e6 ? countText(run.epoch) : `${countText(run.epoch)}/${countText(run.epochs)}`;
}

export function timeLeft(run: Run): string {
  const done = run.progress;
  return done && run.state === "running" ? `${durationText(Math.ceil((run.seconds * (1 - done)) / done))} left` : "";
}

/** The supervisor's messages are written to follow "error: ". */
export function sentence(message: string): string {
  return message.replace(/^[a-z]+ /, (word) => word.charAt(0).toUpperCase() + word.slice(1));
}
