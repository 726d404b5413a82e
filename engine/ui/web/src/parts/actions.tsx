import { useEffect, useRef, useState } from "preact/hooks";
import type { Action, Run, ShownSweep } from "../api.ts";
import { ask, connection } from "../connection.ts";
import { Prose } from "./basics.tsx";
import { Icon } from "./icon.tsx";

interface Offer {
  help: string;
  /** It cannot be undone, so it asks first. */
  isFinal?: true;
}

const labels: Record<Action, string> = { resume: "Resume", pause: "Pause", "early-stop": "Early stop", stop: "Stop" };
// The second click of a double click must not answer the question that the first has raised.
const timeToRead = 600;

function offersFor(of: Run | ShownSweep): Partial<Record<Action, Offer>> {
  const isSweep = "trials" in of;
  const hasBegun = isSweep ? of.trials.made > 0 : of.attempts > 0;
  const resumes = of.can_resume || (!hasBegun && (isSweep || (of.dir !== "" && !of.cleaned)));
  const resume = resumes
    ? { help: hasBegun ? "Continue from where it left off." : "Put it back in the queue." }
    : undefined;
  const lost = isSweep
    ? "Its running trials cannot resume, and would start again."
    : "It cannot resume, so its training ends for good.";
  const saved = { help: "End at the next batch, with its state saved." };
  const finish = isSweep
    ? "It makes no more trials, and completes when these end their epochs."
    : "It finishes its epoch and completes, as if it had converged.";
  switch (of.state) {
    case "running":
      return {
        pause: resumes ? { help: "Save, and free the device." } : undefined,
        "early-stop": { help: finish, isFinal: true },
        stop: resumes ? saved : { help: lost, isFinal: true },
      };
    case "queued":
      return { pause: { help: "Hold it back until it is resumed." }, stop: { help: "Take it off the queue." } };
    case "paused":
      return { resume, stop: { help: "Leave it out of `engine resume --all`." } };
    case "stopped":
    case "failed":
      return { resume };
    default:
      return {};
  }
}

let refusal = "";
let question: { title: string; help: string; label: string; answer: (isYes: boolean) => void } | undefined;

export function refuse(message: string): void {
  refusal = message;
  connection.onChange();
}

function confirmed(title: string, help: string, label: string): Promise<boolean> {
  return new Promise((answer) => {
    question = { title, help, label, answer };
    connection.onChange();
  });
}

/** Why the last action could not be done. It stays until it is dismissed, or another is tried. */
export function Refusal() {
  return refusal ? (
    <div class="toast" role="alert">
      <span>
        <Prose text={refusal} />
      </span>
      <button type="button" onClick={() => refuse("")}>
        Dismiss
      </button>
    </div>
  ) : null;
}

export function Confirmation() {
  const box = useRef<HTMLDialogElement>(null);
  const [isArmed, setArmed] = useState(false);
  const asked = question;
  useEffect(() => {
    setArmed(false);
    box.current?.showModal();
    const timer = setTimeout(() => setArmed(true), timeToRead);
    return () => clearTimeout(timer);
  }, [asked]);
  const settle = () => {
    asked?.answer(box.current?.returnValue === "yes");
    question = undefined;
    connection.onChange();
  };
  return asked ? (
    <dialog ref={box} aria-label={asked.title} onClose={settle}>
      <h2>{asked.title}</h2>
      <p>{asked.help}</p>
      <footer>
        <button type="button" onClick={({ detail }) => detail < 2 && box.current?.close("no")}>
          Cancel
        </button>
        <button type="button" class="stop" disabled={!isArmed} onClick={() => box.current?.close("yes")}>
          {asked.label}
        </button>
      </footer>
    </dialog>
  ) : null;
}

/** Each action has a place of its own, which is empty while it does not apply. */
export function Actions({ of, compact }: { of: Run | ShownSweep; compact?: true }) {
  const [underWay, setUnderWay] = useState<Action[]>([]);
  const group = useRef<HTMLDivElement>(null);
  const offers = offersFor(of);
  const act = async (action: Action, { help, isFinal }: Offer) => {
    if (underWay.includes(action) || question) return;
    if (isFinal && !(await confirmed(`${labels[action]} ${of.id} ${of.name}?`, help, labels[action]))) return;
    // The button is about to go, and the keyboard should not lose its place.
    group.current?.focus({ preventScroll: true });
    refuse("");
    setUnderWay((before) => [...before, action]);
    await ask(action, { targets: [String(of.id)] }).catch((error: Error) => refuse(error.message));
    setUnderWay((before) => before.filter((other) => other !== action));
  };
  return (
    <div class={compact ? "actions compact" : "actions"} ref={group} tabIndex={-1}>
      {(Object.keys(labels) as Action[]).map((action) => {
        const offer = offers[action];
        return (
          offer && (
            <button
              type="button"
              key={action}
              class={action}
              title={`${labels[action]}. ${offer.help}`}
              aria-label={`${labels[action]} ${of.id} ${of.name}`}
              aria-busy={underWay.includes(action)}
              disabled={connection.status !== "live"}
              onClick={() => act(action, offer)}
            >
              <Icon name={action} />
              {(!compact || action === "stop") && labels[action]}
            </button>
          )
        );
      })}
    </div>
  );
}
