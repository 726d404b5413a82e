import assert from "node:assert/strict";
import { once } from "node:events";
import { createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { chart, engine, eventually, rowOf, serve, textsBecome, withPage } from "./harness.ts";

await withPage(async (page) => {
  const site = await serve();
  await page.goto(site.url);
  await page.getByText("There are no runs yet").waitFor();
  engine("run", "first.toml", "second.toml", "--detach");
  const shows = (name: string, state: string) => rowOf(page, name).getByText(state, { exact: true }).waitFor();

  // Both what the chart says of itself, and its pixels.
  const loss = chart(page, /^loss\..*1 first.*2 second/);
  const epochs = async () => Number(/1 first: \d+ points up to epoch (\d+)/.exec(`${await loss.ariaSnapshot()}`)?.[1]);
  const pixels = () => loss.locator("canvas").evaluate((canvas: HTMLCanvasElement) => canvas.toDataURL());
  const [epochsBefore, pixelsBefore] = [await epochs(), await pixels()];
  await eventually("the curve grows", async () => (await epochs()) > epochsBefore + 5);
  await eventually("it is drawn anew", async () => (await pixels()) !== pixelsBefore);

  // A page from elsewhere gets no connection, even if it has the token.
  const elsewhere = createServer((_, response) => response.end("elsewhere")).listen(0, "127.0.0.1");
  await once(elsewhere, "listening");
  const other = await page.context().newPage();
  await other.goto(`http://127.0.0.1:${(elsewhere.address() as AddressInfo).port}/`);
  const opens = (address: string) =>
    new Promise((resolve) =>
      Object.assign(new WebSocket(address), { onopen: () => resolve(true), onerror: () => resolve(false) }),
    );
  const address = site.url.replace("http", "ws").replace("/?", "/socket?");
  assert.deepEqual([await other.evaluate(opens, address), await page.evaluate(opens, address)], [false, true]);
  await other.close();
  elsewhere.close().closeAllConnections();

  // The keyboard keeps its place in a row that moves.
  const names = page.locator("td.name a");
  await page.getByRole("button", { name: "Pause 1 first" }).press("Enter");
  await textsBecome(names, ["second", "first"]);
  await page.keyboard.press("Tab");
  await page.keyboard.press("Enter");
  await textsBecome(names, ["first", "second"]);

  await page.getByRole("button", { name: "Stop 2 second", exact: true }).click();
  await shows("second", "stopped");
  assert.deepEqual([engine("show", "2").state, engine("show", "2").reason], ["stopped", "user"]);
  const epochsAtStop = await epochs();
  await eventually("the other goes on", async () => (await epochs()) > epochsAtStop + 5);
  assert.deepEqual([engine("show", "1").state, engine("show", "1").attempts], ["running", 2]);

  await page.getByRole("button", { name: "Early stop 1 first" }).press("Space");
  await page.getByRole("dialog").getByRole("button", { name: "Early stop" }).click();
  await shows("first", "completed");
  assert.deepEqual([engine("show", "1").reason, engine("show", "1").attempts], ["early_stopping", 2]);

  engine("shutdown");
  await page.getByRole("button", { name: "Start the supervisor" }).click();
  await page.getByRole("button", { name: "Resume 2 second" }).click();
  await shows("second", "running");

  // A new server has a new token. Once a browser has had it, old tabs and bookmarks work again.
  await site.end();
  await page.getByText("has ended, and runs go on without it").waitFor();
  const next = await serve(new URL(site.url).port);
  const tab = await page.context().newPage();
  await tab.goto(`${site.url}#/runs/2`);
  await tab.getByText("This address needs its token").waitFor();
  await tab.goto(next.url);
  await tab.getByText("Live").waitFor();
  await tab.goto(`${site.url}#/runs/2`, { waitUntil: "commit" });
  await tab.getByRole("heading", { name: "2 second" }).waitFor();
  await page.getByText("Live").waitFor();
});
