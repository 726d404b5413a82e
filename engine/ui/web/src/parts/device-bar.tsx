import type { Device, Holder, Holding } from "../api.ts";
import type { Colors } from "../colors.ts";
import { bytesText } from "../format.ts";
import { useAnswer, useTick } from "../hooks.ts";
import { news } from "../live.ts";

const farFuture = 1e12;

export function useDevices() {
  // No event tells of what other programs hold.
  const devices = useAnswer("devices", {}, `${news.moves} ${useTick(3000)}`, 1000);
  const holdings = useAnswer("holdings", { since: farFuture }, news.moves);
  return { devices: devices.data ?? [], holdings: holdings.data ?? [], error: devices.error };
}

function holderText({ owner, kind, bytes, waiting }: Holder) {
  const who = kind === "engine" ? owner : owner === null ? "other programs" : `${owner}, outside the engine`;
  return `${who}: ${[bytes > 0 && bytesText(bytes), waiting && "waits for room"].filter(Boolean).join(", ")}`;
}

/** A device's budget, divided among its runs. */
export function DeviceBar({ device, holdings, colors }: { device: Device; holdings: Holding[]; colors: Colors }) {
  const held = holdings
    .filter(({ devices, bytes }) => bytes > 0 && devices.includes(device.name))
    .sort((a, b) => a.run - b.run);
  const reserved = held.reduce((sum, { bytes }) => sum + bytes, 0);
  const people = device.holders.filter(({ kind, bytes }) => kind === "engine" && bytes > 0);
  const taken = people.reduce((sum, { bytes }) => sum + bytes, reserved);
  // Other programs take first from what the budget leaves out.
  const others = Math.min(device.held_by_others - (device.total - device.budget), device.budget - taken);
  const runs = device.runs.length;
  const share = (bytes: number) => `${(100 * bytes) / device.budget}%`;
  return (
    <div class="device">
      <p>
        <strong>{device.name}</strong>
        <span class={device.closed ? "closed" : "faint"}>{device.closed ?? device.model}</span>
        <span>
          {bytesText(reserved)} of {bytesText(device.budget)}
          <span class="faint">
            {" "}
            · {device.has_fixed_slots ? `${runs}/${device.slots} slots` : `${runs} ${runs === 1 ? "run" : "runs"}`}
            {device.utilization !== null && ` · ${Math.round(100 * device.utilization)}% busy`}
          </span>
        </span>
      </p>
      <div class="shares">
        {held.map(({ run, name, bytes, measuring }) => (
          <a
            key={run}
            href={`#/runs/${run}`}
            title={`${run} ${name}: ${bytesText(bytes)} ${measuring ? "set aside while it is measured" : "reserved"}`}
            style={{ width: share(bytes), background: colors(run) }}
          >
            <span>
              {run} {name}
              {measuring && ", being measured"}
            </span>
          </a>
        ))}
        {people.map((holder) => (
          <span key={holder.owner} class="person" title={holderText(holder)} style={{ width: share(holder.bytes) }}>
            {holder.owner}
          </span>
        ))}
        {others > 0 && (
          <span class="others" title={`Other programs: ${bytesText(others)}`} style={{ width: share(others) }} />
        )}
      </div>
      {device.holders.length > 0 && <p class="faint">{device.holders.map(holderText).join(" · ")}</p>}
      {device.name.startsWith("cpu") &&
        device.problems.map((problem) => (
          <p key={problem} class="closed">
            {problem}
          </p>
        ))}
    </div>
  );
}
