// tests/program/views/ui_test.cpp runs the scripts beside this one, each in a folder and an ENGINE_HOME of its own.

import assert from "node:assert/strict";
import { type ChildProcess, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium, type Locator, type Page } from "playwright-core";

const program = process.env.ENGINE_TEST_PROGRAM ?? "engine";
const patience = Number(process.env.ENGINE_TEST_PATIENCE ?? 90_000);
const servers: ChildProcess[] = [];

export function engine(...words: string[]) {
  return JSON.parse(execFileSync(program, [...words, "--json"], { encoding: "utf8" }));
}

export async function serve(port = "0"): Promise<{ url: string; end: () => Promise<unknown> }> {
  const server = spawn(program, ["ui", "--port", port, "--json"], { stdio: ["ignore", "pipe", "inherit"] });
  servers.push(server);
  const [said] = await once(server.stdout, "data");
  return { url: JSON.parse(said).url, end: () => Promise.all([once(server, "exit"), server.kill()]) };
}

export async function eventually(what: string, holds: () => Promise<boolean>): Promise<void> {
  for (const deadline = Date.now() + patience; !(await holds()); await sleep(20)) {
    assert(Date.now() < deadline, `gave up waiting until ${what}`);
  }
}

export async function textsBecome(locator: Locator, expected: string[]): Promise<void> {
  const matches = async () => (await locator.allTextContents()).join("|") === expected.join("|");
  await eventually("the texts match", matches).catch(async () =>
    assert.deepEqual(await locator.allTextContents(), expected),
  );
}

export function chart(page: Page, description: RegExp): Locator {
  return page.getByRole("img", { name: description });
}

export function rowOf(page: Page, name: string): Locator {
  return page.getByRole("row").filter({ has: page.getByRole("link", { name, exact: true }) });
}

export async function middleOf(locator: Locator): Promise<[number, number]> {
  await locator.scrollIntoViewIfNeeded();
  const box = await locator.boundingBox();
  assert(box);
  return [box.x + box.width / 2, box.y + box.height / 2];
}

/** Runs those of `checks` whose names the command line matches, or all. It goes on past one that fails. */
export async function checkEach(checks: Record<string, (page: Page, url: string) => Promise<void>>): Promise<void> {
  await withPage(async (first) => {
    const { url } = await serve();
    for (const [name, check] of Object.entries(checks)) {
      if (!name.match(process.argv[2] ?? "")) continue;
      const page = await first.context().newPage();
      await check(page, url).catch((error: Error) => {
        console.error(`FAILED: ${name}\n${error.stack}`);
        process.exitCode = 1;
      });
      await page.close();
    }
  });
}

/** Fails if a page throws, opens a dialog, breaks its security policy, or asks another server for anything. */
export async function withPage(scenario: (page: Page) => Promise<void>): Promise<void> {
  const browser = await chromium.launch({
    executablePath: process.env.ENGINE_TEST_CHROMIUM,
    args: [
      "--disable-gpu",
      "--disable-quic",
      "--disable-background-networking",
      "--disable-component-update",
      "--disable-sync",
    ],
  });
  const faults: string[] = [];
  try {
    const context = await browser.newContext({ viewport: { width: 1280, height: 800 } });
    context.setDefaultTimeout(patience);
    context.on("weberror", (thrown) => faults.push(String(thrown.error().stack)));
    context.on("dialog", (dialog) => {
      faults.push(`a dialog: ${dialog.message()}`);
      void dialog.dismiss();
    });
    context.on("console", (line) => line.text().includes("Content Security Policy") && faults.push(line.text()));
    context.on(
      "request",
      (request) => /^(data:|http:\/\/127\.0\.0\.1:)/.test(request.url()) || faults.push(request.url()),
    );
    await scenario(await context.newPage());
  } finally {
    for (const server of servers) server.kill();
    await browser.close();
    for (const fault of faults) console.error(fault);
  }
  assert.equal(faults.length, 0);
}
