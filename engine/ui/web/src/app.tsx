import { useLayoutEffect, useRef } from "preact/hooks";
import { connect, connection } from "./connection.ts";
import { sentence } from "./format.ts";
import { ComparePage } from "./pages/compare.tsx";
import { DevicesPage } from "./pages/devices.tsx";
import { RunPage } from "./pages/run.tsx";
import { RunsPage } from "./pages/runs.tsx";
import { SweepPage } from "./pages/sweep.tsx";
import { SweepsPage } from "./pages/sweeps.tsx";
import { Confirmation, Refusal } from "./parts/actions.tsx";
import { Empty } from "./parts/basics.tsx";
import { Icon } from "./parts/icon.tsx";
import { route } from "./route.ts";
import { restoreScroll } from "./scrolling.ts";
import { theme, toggleTheme } from "./theme.ts";

const sections = { runs: "Runs", sweeps: "Sweeps", devices: "Devices" };

function Page({ section, id, tab }: { section: string; id?: string; tab?: string }) {
  if (section === "runs" && !id) return <RunsPage />;
  if (section === "runs" && id && /^\d+$/.test(id)) return <RunPage key={id} id={id} tab={tab ?? "curves"} />;
  if (section === "compare") return <ComparePage key={id} ids={id ?? ""} />;
  if (section === "sweeps" && !id) return <SweepsPage />;
  if (section === "sweeps" && id && /^s\d+$/.test(id)) return <SweepPage key={id} id={id} />;
  if (section === "devices") return <DevicesPage />;
  return (
    <Empty title="There is no such page">
      <a href="#/runs">See all runs</a>
    </Empty>
  );
}

function Outage() {
  if (connection.status === "absent") {
    return (
      <div class="banner" role="alert">
        <span>{sentence(connection.problem)} What you see may be out of date.</span>
        <button type="button" onClick={() => connect(true)}>
          Start the supervisor
        </button>
      </div>
    );
  }
  return connection.status !== "lost" ? null : (
    <div class="banner" role="alert">
      <span>
        <code>engine ui</code> has ended, and runs go on without it. Start it again, and open the address that it
        prints.
      </span>
    </div>
  );
}

export function App() {
  const [section = "runs", id, tab] = route().path;
  const main = useRef<HTMLElement>(null);
  useLayoutEffect(() => {
    restoreScroll();
    if (document.activeElement === document.body) main.current?.focus({ preventScroll: true });
  }, [section, id]);
  const current = section === "compare" ? "runs" : section;
  const otherTheme = theme() === "dark" ? "light" : "dark";
  return (
    <>
      <header class="masthead">
        <a class="brand" href="#/runs">
          <Icon name="logo" />
          engine
        </a>
        <nav aria-label="Sections">
          {Object.entries(sections).map(([path, title]) => (
            <a key={path} href={`#/${path}`} aria-current={path === current ? "page" : undefined}>
              {title}
            </a>
          ))}
        </nav>
        <span class="pulse" data-tone={connection.status}>
          {{ live: "Live", connecting: "Connecting", absent: "Offline", lost: "Offline" }[connection.status]}
        </span>
        <button type="button" class="quiet" aria-label={`Use the ${otherTheme} theme`} onClick={toggleTheme}>
          <Icon name={otherTheme} />
        </button>
      </header>
      <Outage />
      <main ref={main} tabIndex={-1}>
        <Page section={section} id={id} tab={tab} />
      </main>
      <Refusal />
      <Confirmation />
    </>
  );
}
