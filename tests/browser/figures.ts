// What the page says of runs is right, and nothing that matters is hidden.

import assert from "node:assert/strict";
import type { Page } from "playwright-core";
import { chart, checkEach, engine, eventually, middleOf, rowOf, textsBecome } from "./harness.ts";

const names = (page: Page) => page.locator("td.name a:first-child");
const idOf = (name: string) => engine("show", name).id;

await checkEach({
  async "the table and Compare give the best epoch, and mark the winner"(page, url) {
    await page.goto(`${url}#/runs?q=baseline`);
    await textsBecome(rowOf(page, "overfit").locator(".best"), ["★0.2000"]);
    await textsBecome(rowOf(page, "steady").locator(".best"), ["0.4000"]);
    await page.getByRole("columnheader", { name: "last val_loss" }).waitFor();
    await page.goto(`${url}#/compare/1,2`);
    const results = page.getByRole("region", { name: "Results" });
    await textsBecome(results.getByRole("row", { name: "lowest val_loss 0" }).getByRole("cell"), ["0.2000", "0.4000"]);
    await textsBecome(results.getByRole("row", { name: "last val_loss" }).getByRole("cell"), ["0.8000", "0.4000"]);
    await results.getByRole("img", { name: "1 has the lowest val_loss" }).waitFor();
  },

  async "settings have what engine set changed"(page, url) {
    for (const address of [`runs/${idOf("steered")}/settings`, `compare/1,${idOf("steered")}`]) {
      await page.goto(`${url}#/${address}`);
      await page.getByRole("cell", { name: /then 0\.25 from step \d+/ }).waitFor();
    }
  },

  async "a tooltip gives the value of the epoch that it names"(page, url) {
    for (const name of ["long", "longer"]) {
      const rows = engine("metrics", name);
      await page.goto(`${url}#/runs/${idOf(name)}?by=epoch`);
      const plot = chart(page, new RegExp(`^loss\\..*up to epoch ${rows.length.toLocaleString("en")}`)).locator(
        ".u-over",
      );
      const [x, y] = await middleOf(plot);
      for (let step = -10; step <= 10; step++) {
        await page.mouse.move(x + step * 19, y);
        await page.evaluate(() => new Promise(requestAnimationFrame));
        const text = `${await plot.locator(".tip").textContent()}`.replaceAll(",", "");
        const values = [...text.matchAll(/((?:val_)?loss)(\d\.\d+)(?:at epoch (\d+))?/g)];
        assert.equal(values.length, 2, text);
        for (const [, metric = "", value, own] of values) {
          const epoch = Number(own ?? /\d+/.exec(text)?.[0]);
          assert.equal(value, rows[epoch - 1][metric]?.toFixed(4), text);
        }
      }
    }
  },

  async "a tag is matched whole and can be clicked, and a comparison may have spaces"(page, url) {
    await page.goto(url);
    await page.getByRole("searchbox").fill("overfit");
    await rowOf(page, "overfit").getByRole("link", { name: "v1", exact: true }).click();
    await eventually("it is the filter", async () => (await page.getByRole("searchbox").inputValue()) === "tag:v1");
    await textsBecome(names(page), ["overfit"]);
    await page.getByRole("searchbox").fill("baseline val_loss < 0.25");
    await page.waitForTimeout(500);
    await textsBecome(names(page), ["overfit"]);
  },

  async "the log is shown while other text is selected"(page, url) {
    await page.goto(`${url}#/runs/1`);
    await page.getByRole("heading", { name: "1 overfit" }).selectText();
    await page.getByRole("link", { name: "Log" }).dispatchEvent("click");
    await page.getByRole("log").getByText("Attempt 1").waitFor();
  },

  async "a sweep's time goes on, its bar counts ended trials, and its points are queued or paused"(page, url) {
    const [id] = engine("run", "slow-sweep.toml", "--detach").sweeps;
    try {
      await page.goto(`${url}#/sweeps/${id}`);
      const states = page.getByRole("table", { name: "Leaderboard" }).locator(".badge");
      await textsBecome(states, ["running", "queued"]);
      await page.locator(".figure", { hasText: "Trials" }).getByText("0/2").waitFor();
      await page
        .locator(".figure", { hasText: "Time" })
        .getByText(/^([2-9]|\d\d)s$/)
        .waitFor();
      engine("pause", id);
      await textsBecome(states, ["paused", "paused"]);
    } finally {
      engine("stop", id);
    }
  },

  async "failed and diverged trials are in the charts, with their causes"(page, url) {
    await page.goto(`${url}#/sweeps/${idOf("rough")}?page=2`);
    await chart(page, /no score: 2 points/).waitFor();
    assert.equal(await page.locator(".thread.failed").count(), 2);
    assert((await page.locator(".dot.failed").count()) >= 2);
    const heights = (look: string) =>
      page.locator(`.scatters .dot.${look}`).evaluateAll((dots) => dots.map((dot) => Number(dot.getAttribute("cy"))));
    // The loss is minimised, so the top is the bad end.
    assert(Math.max(...(await heights("failed"))) < Math.min(...(await heights("scored"))));
    await page.getByRole("cell", { name: /ZeroDivisionError/ }).waitFor();
    await page.getByRole("row", { name: /diverged.*val_loss/ }).waitFor();
  },

  async "one blown-up score flattens no chart, and close scores are told apart"(page, url) {
    await page.goto(`${url}#/sweeps/${idOf("rough")}`);
    const scores = page.getByRole("table", { name: "Leaderboard" }).locator("strong");
    await scores.first().waitFor();
    assert.equal(new Set(await scores.allTextContents()).size, 10);
    await chart(page, /completed: 15 points.*from 0\.0011\d+ to 0\.0011\d+\. off the scale: 1 points/).waitFor();
    const ticks = await page.locator(".axis").last().locator("text").allTextContents();
    assert(ticks.filter((tick) => tick.startsWith("0.0011")).length > 1, `${ticks}`);
  },

  async "a curve that has blown up is off the scale until it is asked for"(page, url) {
    await page.goto(`${url}#/compare/1,2,${idOf("blown")}`);
    await page.getByRole("button", { name: /^reaches 1\.0+e\+9/ }).click();
    await page.getByRole("button", { name: "hide outliers" }).waitFor();
  },

  async "a trial is looked up by its number"(page, url) {
    const sweep = engine("show", "rough");
    const run = sweep.runs.find(({ point }: { point: number }) => point === 10).id;
    await page.goto(`${url}#/sweeps/${sweep.id}`);
    await page.getByRole("searchbox", { name: "Find a trial" }).fill("Trial 10");
    await textsBecome(page.locator("td.trial"), ["10"]);
    await page.goto(`${url}#/runs`);
    await page.getByRole("searchbox", { name: "Filter runs" }).fill("rough Trial 10");
    await eventually("it alone is listed", async () => (await names(page).count()) === 1);
    assert.equal(await names(page).getAttribute("href"), `#/runs/${run}`);
  },

  async "eight axes have whole labels that do not overprint, at any width"(page, url) {
    for (const width of [1280, 390]) {
      await page.setViewportSize({ width, height: 800 });
      await page.goto("about:blank");
      await page.goto(`${url}#/sweeps/${idOf("wide")}`);
      await page.locator(".axis").getByText("efficientnet_b0_pretrained", { exact: true }).waitFor();
      const boxes = await page
        .locator(".axis text")
        .evaluateAll((texts) => texts.map((text) => text.getBoundingClientRect().toJSON() as DOMRect));
      const meet = (a: DOMRect, b: DOMRect) =>
        a.left < b.right && b.left < a.right && a.top + 2 < b.bottom && b.top + 2 < a.bottom;
      assert.equal(boxes.filter((a, index) => a.left < 0 || boxes.slice(0, index).some((b) => meet(a, b))).length, 0);
      assert.equal(await page.locator(".scatters figure").count(), 8);
      assert(await page.evaluate(() => document.documentElement.scrollWidth <= innerWidth));
    }
  },

  async "the monitored metric is shown, and others can be chosen"(page, url) {
    await page.goto(`${url}#/runs?q=segmenter`);
    await chart(page, /^val_dice\./).waitFor();
    await page.getByRole("columnheader", { name: "highest val_dice" }).waitFor();
    await page.getByRole("button", { name: "Metrics" }).click();
    await page.getByRole("checkbox", { name: "recall" }).check();
    await chart(page, /^recall\./).waitFor();
    await page.getByRole("columnheader", { name: "last recall" }).waitFor();
  },

  async "Back returns to the same place and the same filter"(page, url) {
    await page.goto(url);
    await page.getByRole("searchbox").pressSequentially("rough");
    await eventually("it is filtered", async () => (await names(page).count()) === 18);
    await names(page).last().scrollIntoViewIfNeeded();
    const scrolled = await page.evaluate(() => scrollY);
    assert(scrolled > 100);
    await names(page).last().click();
    await page.getByRole("link", { name: "Events" }).waitFor();
    await page.goBack();
    await eventually("it has scrolled back", async () => (await page.evaluate(() => scrollY)) === scrolled);
    assert.equal(await page.getByRole("searchbox").inputValue(), "rough");
  },

  async "curves go by time, and can be smoothed"(page, url) {
    await page.goto(`${url}#/runs/${idOf("long")}`);
    await page.getByRole("button", { name: "By time" }).click();
    const canvas = chart(page, /^loss\. loss: 1,500 points up to time \d/).locator("canvas");
    const pixels = () => canvas.evaluate((drawn: HTMLCanvasElement) => drawn.toDataURL());
    const raw = await pixels();
    await page.getByRole("slider", { name: "Smoothing" }).fill("0.9");
    await eventually("it is drawn anew", async () => (await pixels()) !== raw);
    await page.getByRole("textbox", { name: "Compare with run" }).fill("1");
    await page.keyboard.press("Enter");
    await page.getByRole("heading", { name: "Comparing 2 runs" }).waitFor();
    assert.equal(await page.getByRole("slider", { name: "Smoothing" }).inputValue(), "0.9");
    await page.getByRole("button", { name: "By time", pressed: true }).waitFor();
  },

  async "a run's files are shown as images or as text, and none is run"(page, url) {
    await page.goto(`${url}#/runs/${idOf("painter")}/files`);
    const picture = page.getByRole("img", { name: "work/samples/1.svg" });
    await eventually(
      "it is decoded",
      async () => (await picture.evaluate((image: HTMLImageElement) => image.naturalWidth)) === 40,
    );
    await page.getByRole("button", { name: "work/report.html" }).click();
    await page.getByText("<script>alert(3)</script>").waitFor();
    assert.equal(await page.getByRole("button", { name: "secret" }).count(), 0);
  },

  async "a note that is being typed outlives going back, and a reload"(page, url) {
    for (const leave of ["goBack", "reload"] as const) {
      await page.goto(`${url}#/runs`);
      await page.goto(`${url}#/runs/${idOf("repainter")}`);
      await page.getByRole("textbox", { name: "Note" }).fill(leave);
      await page[leave]();
      await eventually("the note is stored", async () => engine("show", "repainter").note === leave);
    }
  },

  async "the filter finds the runs that have diverged"(page, url) {
    await page.goto(`${url}#/runs?q=rough+diverged`);
    await eventually("it has the one", async () => (await page.locator("table.runs tbody tr").count()) === 1);
  },

  async "Compare has the difference in code, and a note is kept"(page, url) {
    await page.goto(`${url}#/runs/${idOf("painter")}`);
    await page.getByRole("textbox", { name: "Note" }).fill('a = "b"\n<i>too</i>');
    await page.getByRole("textbox", { name: "Compare with run" }).fill(String(idOf("repainter")));
    await page.keyboard.press("Enter");
    await textsBecome(page.locator(".patch .added"), ["+print('<b>new</b>')"]);
    await eventually("the note is stored", async () => engine("show", "painter").note === 'a = "b"\n<i>too</i>');
  },
});
