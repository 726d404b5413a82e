import { useMemo } from "preact/hooks";
import { periodOf, Timeline } from "../charts/timeline.tsx";
import { colorsOverTime } from "../colors.ts";
import { useAnswer, useTick, useTitle } from "../hooks.ts";
import { news } from "../live.ts";
import { Card, Choice, Problem } from "../parts/basics.tsx";
import { DeviceBar, useDevices } from "../parts/device-bar.tsx";
import { setting } from "../route.ts";

const mostHoldings = 2000;
const periods = [
  { value: "5m", label: "5 minutes", seconds: 300 },
  { value: "", label: "1 hour", seconds: 3600 },
  { value: "1d", label: "1 day", seconds: 86400 },
  { value: "7d", label: "1 week", seconds: 7 * 86400 },
];

export function DevicesPage() {
  useTitle("Devices");
  const tick = useTick(1000);
  const { devices, holdings, error } = useDevices();
  const history = useAnswer("holdings", { limit: mostHoldings }, `${news.moves} ${Math.floor(tick / 5)}`, 1000).data;
  const longest = periods.find(({ value }) => value === setting("period"))?.seconds ?? 3600;
  const colors = useMemo(() => colorsOverTime(history ?? []), [history]);
  const { timelines, isCut } = useMemo(() => {
    const all = history ?? [];
    const period = periodOf(all, longest, Date.now() / 1000);
    // Before the first of them ended, others may be missing.
    const known = all.length < mostHoldings ? 0 : Math.min(...all.map(({ to }) => to ?? period[1] - 1));
    const isCut = known > period[0];
    if (isCut) period[0] = known;
    // A cluster's runs name devices that this machine does not have.
    const names = new Set([...devices.map(({ name }) => name), ...all.flatMap((holding) => holding.devices)]);
    const timelines = [...names].map((name) => {
      const device = devices.find((listed) => listed.name === name);
      const held = all.filter((holding) => holding.devices.includes(name) && (holding.to ?? Infinity) > period[0]);
      const limit = device && { label: "budget", bytes: device.budget };
      return {
        name,
        device,
        drawing: held.length > 0 && <Timeline holdings={held} period={period} colors={colors} limit={limit} />,
      };
    });
    return { timelines: timelines.filter(({ device, drawing }) => device || drawing), isCut };
  }, [history, JSON.stringify(devices), longest, tick]);
  return (
    <>
      <div class="heading">
        <h1>Devices</h1>
        <p class="faint">
          <span>What held each one's memory{isCut && ", as far back as its latest 2,000 reservations"}</span>
        </p>
        <div class="chips">
          {periods.map(({ value, label }) => (
            <Choice key={label} name="period" value={value}>
              {label}
            </Choice>
          ))}
        </div>
      </div>
      <Problem error={error} />
      {timelines.map(({ name, device, drawing }) => (
        <Card key={name} title={device ? undefined : name}>
          {device && <DeviceBar device={device} holdings={holdings} colors={colors} />}
          {drawing || <p class="waiting short">No run has been on it in this time.</p>}
        </Card>
      ))}
    </>
  );
}
