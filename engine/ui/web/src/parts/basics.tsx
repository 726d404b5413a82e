import type { ComponentChildren } from "preact";
import { countText, sentence } from "../format.ts";
import { amend, positiveIntegers, setting } from "../route.ts";

type Children = { children?: ComponentChildren };

export function Card({ title, tools, children }: Children & { title?: string; tools?: ComponentChildren }) {
  return (
    <section class="card" aria-label={title}>
      {(title || tools) && (
        <header>
          {title && <h2>{title}</h2>}
          {tools}
        </header>
      )}
      {children}
    </section>
  );
}

export function Empty({ title, children }: Children & { title: string }) {
  return (
    <div class="empty">
      <h2>{title}</h2>
      {children}
    </div>
  );
}

/** A message of the engine's, in which commands stand between backticks. */
export function Prose({ text }: { text: string }) {
  return (
    <>
      {sentence(text)
        .split(/`(engine [^`]*)`/)
        .map((part, index) => (index % 2 ? <code key={part}>{part}</code> : part))}
    </>
  );
}

export function Problem({ error }: { error?: string }) {
  return error ? (
    <p class="note" data-tone="failed" role="alert">
      <Prose text={error} />
    </p>
  ) : null;
}

export function Badge({ state, title }: { state: string; title?: string }) {
  return (
    <span class="badge" data-tone={state} title={title}>
      {state}
    </span>
  );
}

export function Winner({ title }: { title: string }) {
  return (
    <span class="winner" role="img" aria-label={title} title={title}>
      ★
    </span>
  );
}

export function Swatch({ color }: { color: string }) {
  return <span class="swatch" style={{ background: color }} />;
}

export function Meter({ share, color }: { share: number; color?: string }) {
  return (
    <span class="meter">
      <span style={{ width: `${share * 100}%`, background: color }} />
    </span>
  );
}

export function Figure({ label, value, children }: Children & { label: string; value: string }) {
  return (
    <div class="figure">
      <dt>{label}</dt>
      <dd>
        <strong>{value || "–"}</strong>
        <small>{children}</small>
      </dd>
    </div>
  );
}

/** A button that keeps `value` under `name` in the address. */
export function Choice({ name, value, toggles, children }: Children & { name: string; value: string; toggles?: true }) {
  const isChosen = setting(name) === value;
  const choose = () => amend({ [name]: isChosen && toggles ? "" : value, ...(name === "state" && { page: "" }) });
  return (
    <button type="button" class="chip" aria-pressed={isChosen} onClick={choose}>
      {children}
    </button>
  );
}

export function pageOffset(size: number): number {
  return ((positiveIntegers(setting("page"))[0] ?? 1) - 1) * size;
}

export function Pager({ total, size }: { total: number; size: number }) {
  const offset = pageOffset(size);
  const [page, last] = [offset / size + 1, Math.max(Math.ceil(total / size), 1)];
  if (last === 1 && page === 1) return null;
  const turn = (label: string, wanted: number) => {
    const to = Math.min(Math.max(wanted, 1), last);
    return (
      <button type="button" aria-disabled={to === page} onClick={() => amend({ page: to > 1 ? to : "" })}>
        {label}
      </button>
    );
  };
  return (
    <nav class="pager" aria-label="Pages">
      <span>
        {countText(Math.min(offset + 1, total))}–{countText(Math.min(offset + size, total))} of {countText(total)}
      </span>
      {turn("First", 1)}
      {turn("Previous", page - 1)}
      {turn("Next", page + 1)}
      {turn("Last", last)}
    </nav>
  );
}
