// All that chooses what is shown is in the address, after its "#", so that any view can be bookmarked.

export function route(): { path: string[]; query: URLSearchParams } {
  const [path = "", ...query] = location.hash.slice(1).split("?");
  return { path: path.split("/").filter(Boolean), query: new URLSearchParams(query.join("?")) };
}

export function setting(key: string): string {
  return route().query.get(key) ?? "";
}

/** Empty values are taken out. It leaves no step for the Back button. */
export function amend(changes: Record<string, string | number>): void {
  const { path, query } = route();
  for (const [key, value] of Object.entries(changes)) {
    if (value) query.set(key, String(value));
    else query.delete(key);
  }
  const text = query.toString().replaceAll("%2C", ",");
  history.replaceState(history.state, "", `#/${path.join("/")}${text && `?${text}`}`);
  dispatchEvent(new HashChangeEvent("hashchange"));
}

/** Curves are drawn there as they are here. */
export function comparison(ids: (number | string)[]): string {
  const kept = new URLSearchParams([...route().query].filter(([key]) => ["by", "smooth", "scale"].includes(key)));
  return `#/compare/${ids.join(",")}${kept.size > 0 ? `?${kept}` : ""}`;
}

export function positiveIntegers(text: string): number[] {
  return [...new Set(text.split(",").map(Number))].filter((id) => Number.isSafeInteger(id) && id > 0);
}
