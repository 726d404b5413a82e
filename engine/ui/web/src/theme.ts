const darkSystem = "(prefers-color-scheme: dark)";
// Only listened to: Chromium drops the change event of a list that is read just before it.
const system = matchMedia(darkSystem);

export function theme(): string {
  return localStorage.getItem("theme") ?? (matchMedia(darkSystem).matches ? "dark" : "light");
}

/** Choosing what the system has means following the system again. */
export function toggleTheme(): void {
  const wantsDark = theme() !== "dark";
  if (wantsDark === matchMedia(darkSystem).matches) localStorage.removeItem("theme");
  else localStorage.setItem("theme", wantsDark ? "dark" : "light");
  system.dispatchEvent(new Event("change"));
}

export function followTheme(onChange: () => void): void {
  const apply = () => {
    document.documentElement.dataset.theme = theme();
    onChange();
  };
  system.addEventListener("change", apply);
  apply();
}
