// No control moves, or changes its meaning, under the pointer. There are two slots.

import assert from "node:assert/strict";
import { checkEach, engine, eventually, middleOf, rowOf } from "./harness.ts";

const stateOf = (id: string) => engine("show", id).state;
const becomes = (id: string, state: string) => eventually(`${id} is ${state}`, async () => stateOf(id) === state);
const submit = (name: string, file = "long.toml") => {
  const { runs, sweeps } = engine("run", file, "--name", name, "--detach");
  return String(runs[0] ?? sweeps[0]);
};
const kindsOfEvent = (id: string) => engine("show", id).events.map(({ kind }: { kind: string }) => kind);

await checkEach({
  async "a second row is where it was, after the first has been stopped"(page, url) {
    const ids = ["a", "b", "c", "d"].map((name) => submit(name));
    try {
      await page.goto(url);
      await rowOf(page, "b").getByText("running").waitFor();
      const stopOf = (index: number) =>
        middleOf(page.getByRole("button", { name: new RegExp(`^Stop ${ids[index]} `) }));
      const [first, second] = [await stopOf(0), await stopOf(1)];
      await page.mouse.click(...first);
      await rowOf(page, "c").getByText("running").waitFor();
      // By way of the rows' names, and slowly, as a person reads.
      await page.mouse.move(400, second[1], { steps: 5 });
      await page.waitForTimeout(1000);
      await page.mouse.move(...second, { steps: 5 });
      await page.mouse.click(...second);
      await eventually("two have stopped", async () => ids.filter((id) => stateOf(id) === "stopped").length === 2);
      assert.deepEqual(ids.slice(0, 2).map(stateOf), ["stopped", "stopped"]);
    } finally {
      engine("stop", ...ids);
    }
  },

  async "a double click does what one click does"(page, url) {
    const [run, sweep] = [submit("twice"), submit("search", "sweep.toml")];
    try {
      for (const [address, id] of [
        [`runs/${run}`, run],
        ["runs?q=twice", run],
        [`sweeps/${sweep}`, sweep],
      ] as const) {
        await page.goto(`${url}#/${address}`);
        for (const [action, state] of [
          ["Pause", "paused"],
          ["Resume", "running"],
          ["Stop", "stopped"],
          ["Resume", "running"],
        ] as const) {
          const button = page.getByRole("button", { name: new RegExp(`^${action} ${id} `) });
          const place = await middleOf(button);
          await page.mouse.click(...place);
          await page
            .getByText(state, { exact: true })
            .and(page.locator(".heading .badge, .runs .badge"))
            .first()
            .waitFor();
          await page.mouse.click(...place, { clickCount: 2 });
          await page.waitForTimeout(300);
          assert.equal(stateOf(id), state, `${action} on ${address}`);
          assert.equal(await page.getByRole("dialog").count(), 0);
        }
      }
      assert(!kindsOfEvent(run).includes("early-stop"));
    } finally {
      engine("stop", run, sweep);
    }
  },

  async "an early stop asks first, and a double click does not answer"(page, url) {
    const id = submit("early");
    try {
      await page.goto(`${url}#/runs/${id}`);
      await page.getByRole("button", { name: /^Early stop \d/ }).dblclick();
      await page.getByRole("dialog").getByRole("button", { name: "Cancel" }).click();
      assert(!kindsOfEvent(id).includes("early-stop"));
      await page.getByRole("button", { name: /^Early stop \d/ }).click();
      await page.getByRole("dialog").getByRole("button", { name: "Early stop" }).click();
      await becomes(id, "completed");
    } finally {
      engine("stop", id);
    }
  },

  async "a run that cannot resume is promised neither its state nor Resume"(page, url) {
    const id = submit("plain", "plain.toml");
    try {
      await page.goto(`${url}#/runs/${id}`);
      await page.locator(".heading").getByText("running").waitFor();
      const stop = page.getByRole("button", { name: /^Stop \d/ });
      assert.doesNotMatch(`${await stop.getAttribute("title")}`, /saved/);
      assert.equal(await page.getByRole("button", { name: /^Pause/ }).count(), 0);
      await stop.click();
      await page.getByRole("dialog").getByText("It cannot resume").waitFor();
      await page.getByRole("dialog").getByRole("button", { name: "Stop" }).click();
      await page.locator(".heading").getByText("stopped").waitFor();
      assert.equal(await page.getByRole("button", { name: /^Resume/ }).count(), 0);
    } finally {
      engine("stop", id);
    }
  },
});
