import assert from "node:assert/strict";
import { chart, engine, eventually, rowOf, serve, textsBecome, withPage } from "./harness.ts";

await withPage(async (page) => {
  const { url } = await serve();
  await page.goto(url);
  const names = page.locator("td.name a:first-child");
  const link = (name: string) => page.getByRole("link", { name, exact: true }).first();
  const markup = "<img src=x onerror=alert(1)>";

  await rowOf(page, markup).getByRole("link", { name: "<b>tag</b>" }).waitFor();
  await page.keyboard.press("/");
  await page.keyboard.type("val_loss<0.45");
  await textsBecome(names, ["trade", "search", "search", "fast"]);
  await page.getByRole("button", { name: "last val_loss" }).click();
  await textsBecome(names, ["fast", "trade", "search", "search"]);
  await page.reload();
  await textsBecome(names, ["fast", "trade", "search", "search"]);
  assert.equal(await page.getByRole("searchbox").inputValue(), "val_loss<0.45");
  await page.getByRole("searchbox").fill("nothing");
  await link("Clear the filter").click();

  await page.getByRole("checkbox", { name: "Plot 2 fast" }).press("Space");
  await page.keyboard.press("ArrowDown");
  await page.keyboard.press("Space");
  await link("Compare 2 runs").click();
  await chart(page, /^val_loss\. 1 slow: 2 points.* to 0\.9000\. 2 fast: 2 points.*from 0\.2000/).waitFor();
  const settings = page.getByRole("region", { name: "Settings" });
  await textsBecome(settings.getByRole("row", { name: "learning_rate" }).getByRole("cell"), ["0.001", "0.1"]);
  assert.equal(await settings.getByRole("row", { name: /fit\.\s*epochs/ }).count(), 0);
  await page.getByRole("button", { name: "Show the same ones too" }).click();
  await settings.getByRole("row", { name: /fit\.\s*epochs/ }).waitFor();

  const coloredPixels = (canvas: HTMLCanvasElement) => {
    const { data } = (canvas.getContext("2d") as CanvasRenderingContext2D).getImageData(
      0,
      0,
      canvas.width,
      canvas.height,
    );
    return data.filter((blue, index) => index % 4 === 2 && blue > (data[index - 2] ?? 0) + 100).length;
  };
  for (const scale of ["", "log"]) {
    await page.goto("about:blank");
    await page.goto(`${url}#/runs/2?scale=${scale}`);
    const canvas = chart(page, /^wild\./).locator("canvas");
    await eventually("a curve that diverges is drawn", async () => (await canvas.evaluate(coloredPixels)) > 300);
  }

  await page.goto(`${url}#/runs/3/log`);
  await page.getByRole("log").getByText("<script>alert(2)</script>\\x1b[2J").waitFor();
  assert.equal(await page.title(), `3 ${markup} · engine`);
  await link("Settings").click();
  await page.getByRole("cell", { name: markup }).waitFor();
  await link("Events").click();
  await page.getByRole("cell", { name: "Attempt 1, on cpu" }).waitFor();
  await link("Memory").click();
  await page.locator(".band").waitFor({ state: "attached" });
  await link("Devices").click();
  await eventually("every run is on the timeline", async () => (await page.locator(".band").count()) === 12);

  await link("Sweeps").click();
  await link("search").click();
  const scores = ["0.4000", "0.4000", "0.6000", "0.6000", "0.7000", "0.7000"];
  await textsBecome(page.getByRole("table", { name: "Leaderboard" }).locator("strong"), scores);
  await chart(page, /best so far: 3 points up to trial 6, from 0\.4000 to 0\.7000/).waitFor();
  await textsBecome(page.locator(".axis .title"), ["val_loss", "learning_rate", "val_loss"]);
  assert.equal(await page.locator(".thread").count(), 6);
  await textsBecome(page.locator(".importance dt"), ["val_loss", "learning_rate"]);

  await link("Sweeps").click();
  await link("trade").click();
  const front = ["0.2000", "9.0000", "0.5000", "1.0000"];
  await textsBecome(page.getByRole("table", { name: "Pareto front" }).locator("strong"), front);
  assert.equal(await page.locator(".dot.front").count(), 2);
  assert.equal(await page.locator(".dot.behind").count(), 1);

  const background = () => page.evaluate(() => getComputedStyle(document.body).backgroundColor);
  const light = await background();
  await page.emulateMedia({ colorScheme: "dark" });
  await eventually("it follows the system's theme", async () => (await background()) !== light);
  await page.getByRole("button", { name: "Use the light theme" }).click();
  await page.reload();
  assert.equal(await background(), light);

  await page.goto(`${url}#/runs/1`);
  await page.getByRole("heading", { name: "1 slow" }).waitFor();
  engine("rm", "1");
  await page.getByRole("alert").getByText("There is no run or sweep '1'").waitFor();
});
