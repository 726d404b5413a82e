// Runs on a GPU or on Slurm, and evaluations. The test names the check that suits its machine.

import assert from "node:assert/strict";
import { checkEach, engine, eventually, middleOf, rowOf } from "./harness.ts";

await checkEach({
  async gpu(page, url) {
    await page.goto(`${url}#/devices`);
    const card = page.locator(".card", { hasText: "Fake 24 GiB" });
    await card.locator(".band").waitFor({ state: "attached" });
    // The room in which it was measured does not set the scale.
    assert.doesNotMatch((await card.locator("svg text").allTextContents()).join(), /\d\d GiB|\b[2-9] GiB/);
    await card.locator(".legend").getByText("1 small").waitFor();
    const told = new Set<string>();
    await eventually("the pointer has met both reservations, and the present", async () => {
      const box = await card.locator("svg").boundingBox();
      assert(box);
      for (let x = 63; x < box.width - 9; x += 25) {
        await page.mouse.move(box.x + x, box.y + 100);
        told.add((await card.locator(".tip").allTextContents()).join());
      }
      const expected = [
        /1 small.*being measured, with 2\d.* GiB set aside/,
        /1 smallused 340 MiBof 404 MiB reserved/,
        /Nothing was reserved/,
      ];
      return expected.every((pattern) => [...told].some((text) => pattern.test(text)));
    });
    await page.goto(`${url}#/runs/1/memory`);
    await page
      .getByRole("region", { name: "On cuda:0" })
      .locator(".figure", { hasText: "Peak" })
      .getByText("340 MiB")
      .waitFor();
    await page.getByRole("region", { name: "On the host" }).waitFor();
  },

  async slurm(page, url) {
    await page.goto(url);
    const row = rowOf(page, "job");
    await row.getByText("running").waitFor();
    const { slurm, devices } = engine("show", "1");
    await row.getByRole("cell", { name: devices[0], exact: true }).waitFor();
    await page.mouse.click(...(await middleOf(row.getByRole("button", { name: "Pause" }))));
    await row.getByText("paused").waitFor();
    await row.getByRole("link", { name: "job" }).click();
    await page.getByText(`Slurm job ${slurm.job} on ${slurm.node}`).waitFor();
    await page.getByRole("link", { name: "Devices" }).click();
    await page.getByRole("region", { name: devices[0] }).locator(".legend").getByText("1 job").waitFor();
  },

  async evaluation(page, url) {
    const accuracy = engine("show", "2").metrics.test_accuracy.toFixed(4);
    await page.goto(url);
    await rowOf(page, "net-evaluate").getByText("evaluate", { exact: true }).waitFor();
    for (const id of [1, 2]) {
      await page.goto(`${url}#/runs/${id}`);
      await page.getByRole("heading", { name: new RegExp(`^${id} net`) }).waitFor();
      await page.locator(".figure", { hasText: "test_accuracy" }).getByText(accuracy).waitFor();
    }
    await page.getByText("It does not train, so it has no curves.").waitFor();
  },
});
