// A page fills only when its answers come, which is too late for the browser's own return to where it was.

const longestWait = 3000;
let saving = 0;
let restoring = 0;

function save(): void {
  if (!restoring) history.replaceState({ scroll: scrollY }, "");
}

function giveUp(): void {
  cancelAnimationFrame(restoring);
  restoring = 0;
}

export function rememberScrolling(): void {
  history.scrollRestoration = "manual";
  addEventListener("click", save, { capture: true });
  addEventListener("scroll", () => {
    clearTimeout(saving);
    saving = setTimeout(save, 200);
  });
  for (const kind of ["wheel", "pointerdown", "keydown"]) addEventListener(kind, giveUp, { passive: true });
}

/** To where this entry of the history was left, or to the top of a new one. */
export function restoreScroll(): void {
  const wanted: number = history.state?.scroll ?? 0;
  const deadline = performance.now() + longestWait;
  const approach = () => {
    scrollTo(0, wanted);
    restoring = wanted > 0 && performance.now() < deadline ? requestAnimationFrame(approach) : 0;
  };
  giveUp();
  approach();
}
