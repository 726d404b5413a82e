import { useRef, useState } from "preact/hooks";
import type { Action, Run, State, Sweep } from "../api.ts";
import { ask, connection } from "../connection.ts";
import { Prose } from "./basics.tsx";
import { Icon } from "./icon.tsx";

const actions: Record<Action, { label: string; help: string; from: State[] }> = {
  resume: { label: "Resume", help: "Continue from where it left off", from: ["paused", "stopped", "failed"] },
  pause: { label: "Pause", help: "Save, and free the device", from: ["running", "queued"] },
  "early-stop": { label: "Early stop", help: "Finish the epoch, and complete", from: ["running"] },
  stop: { label: "Stop", help: "End at the next batch, with its state saved", from: ["running", "queued", "paused"] },
};

let refusal = "";

function refuse(message: string): void {
  refusal = message;
  connection.onChange();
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

export function Actions({ of, compact }: { of: Run | Sweep; compact?: true }) {
  const [underWay, setUnderWay] = useState<Action[]>([]);
  const group = useRef<HTMLDivElement>(null);
  const act = async (action: Action) => {
    if (underWay.includes(action)) return;
    // The button is about to go, and the keyboard should not lose its place.
    group.current?.focus({ preventScroll: true });
    refuse("");
    setUnderWay((before) => [...before, action]);
    await ask(action, { targets: [String(of.id)] }).catch((error: Error) => refuse(error.message));
    setUnderWay((before) => before.filter((other) => other !== action));
  };
  return (
    <div class={compact ? "actions compact" : "actions"} ref={group} tabIndex={-1}>
      {(Object.keys(actions) as Action[])
        .filter((action) => actions[action].from.includes(of.state))
        .map((action) => (
          <button
            type="button"
            key={action}
            class={action}
            title={`${actions[action].label}. ${actions[action].help}.`}
            aria-label={`${actions[action].label} ${of.id} ${of.name}`}
            aria-busy={underWay.includes(action)}
            disabled={connection.status !== "live"}
            onClick={() => act(action)}
          >
            <Icon name={action} />
            {(!compact || action === "stop") && actions[action].label}
          </button>
        ))}
    </div>
  );
}
