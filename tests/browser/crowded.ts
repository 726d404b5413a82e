// On a home that fill-home has filled. It prints how long each step took, for `./dev bench views`.

import assert from "node:assert/strict";
import { chart, rowOf, serve, withPage } from "./harness.ts";

await withPage(async (page) => {
  const { url } = await serve();
  const times: Record<string, number> = {};
  // Playwright's own waits poll ever more slowly, and its clicks wait for frames.
  const timed = async (step: string, act: () => Promise<unknown>, selector: string) => {
    const began = performance.now();
    await act();
    await page.waitForFunction((wanted) => document.querySelector(wanted), selector);
    times[step] = Math.round(performance.now() - began);
  };
  const press = (name: string) => () =>
    page.locator("button", { hasText: new RegExp(`^${name}$`) }).dispatchEvent("click");
  const row = (id: number) => `td.name a[href="#/runs/${id}"]`;

  await timed("open the page", () => page.goto(url), row(10000));
  await page.getByText("1–50 of 10,000").waitFor();
  assert.equal(await page.getByRole("row").count(), 51);
  await timed("turn to the last page", press("Last"), row(1));
  await timed("sort by a metric", press("last val_loss"), `tbody:not(:has(${row(1)})) a`);
  const sorted = (await page.locator("tbody td.best + td").allTextContents()).map(Number);
  assert.deepEqual(
    sorted,
    sorted.toSorted((a, b) => a - b),
  );
  assert(sorted.length === 50 && sorted.every((loss) => loss > 0.2 && loss < 0.25));
  await timed("filter", () => page.getByRole("searchbox").fill("marathon"), row(1));
  await rowOf(page, "marathon").waitFor();

  await timed("draw the long curve", () => page.goto(`${url}#/runs/1`), '.roomy [aria-label*="1,000,000"] canvas');
  const loss = chart(page, /^loss\. loss: \d{3} points up to epoch 1,000,000, from 0\.\d+ to 9\.0000/);
  const box = await loss.locator(".u-over").boundingBox();
  assert(box);
  await page.mouse.move(box.x + box.width * 0.65, box.y + 50);
  await page.mouse.down();
  await page.mouse.move(box.x + box.width * 0.75, box.y + 50, { steps: 3 });
  await timed("zoom in", () => page.mouse.up(), '[aria-label*="up to epoch 7"]');
  await chart(page, /^loss\. loss: \d{3} points up to epoch 7\d\d,\d{3}, from 0\.\d+ to 9\.0000/).waitFor();
  await page.goto(`${url}#/runs/1?epochs=699951-700050`);
  await chart(page, /^loss\. loss: 100 points up to epoch 700,050, from 0\.\d+ to 9\.0000/).waitFor();

  await timed("draw the timeline", () => page.goto(`${url}#/devices?period=7d`), ".band");
  console.log(JSON.stringify(times));
});
