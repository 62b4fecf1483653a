// What each test gets: a rig, and a way to open paired devices.

import { createRequire } from "node:module";
import { test as base, expect } from "@playwright/test";
import { Rig } from "./rig.js";

const axe = createRequire(import.meta.url)("axe-core");

export const test = base.extend({
  /** The profile of the real agent. */
  agent: ["claude", { option: true }],
  hasFleet: [false, { option: true }],

  rig: async ({ agent, hasFleet }, use) => {
    const rig = await Rig.start(agent, ...(hasFleet ? ["--fleet"] : []));
    await use(rig);
    await rig.close();
  },

  /**
   * Opens a browser with storage of its own, and pairs it. The test fails if any such browser throws,
   * breaks the content security policy, or asks another server for anything.
   */
  device: async ({ browser, rig }, use) => {
    const contexts = [];
    const faults = [];
    await use(async ({ flags = [], link, session, tab = "", ...options } = {}) => {
      const url = link ?? (await rig.link(...flags)).url;
      const context = await browser.newContext(options);
      contexts.push(context);
      context.on("weberror", (error) => faults.push(error.error().stack));
      context.on(
        "console",
        (line) => /Content Security|Trusted/.test(line.text()) && faults.push(line.text()),
      );
      context.on("request", (request) => {
        if (new URL(request.url()).origin !== new URL(url).origin) faults.push(request.url());
      });
      const page = await context.newPage();
      await page.goto(url);
      await expect(page.getByRole("heading", { name: "Sessions" })).toBeVisible();
      if (session) await open(page, `/sessions/${session.id}${tab && `/${tab}`}`);
      return page;
    });
    await Promise.all(contexts.map((context) => context.close()));
    expect(faults).toEqual([]);
  },
});

export function open(page, route) {
  return page.goto(new URL(`#${route}`, page.url()).href);
}

export function button(within, name) {
  return within.getByRole("button", { name, exact: true });
}

export function textBox(page) {
  return page.getByRole("textbox", { name: /^Message to/ });
}

export async function send(page, text) {
  await textBox(page).fill(text);
  await button(page, "Send").click();
}

/** The prompts and messages that hold `text`, wherever the page shows them. */
export function message(page, text) {
  return page.getByRole("article", { name: "Prompt" }).filter({ hasText: text });
}

export function reply(page, text) {
  return page.getByRole("article", { name: "Reply" }).filter({ hasText: text });
}

export function dialogCard(page) {
  return page.getByRole("group", { name: "The agent's question" });
}

/** Waits until the page has its own copy of its files, and so can be loaded with no connection. */
export function awaitOfflineCopy(page) {
  return expect.poll(() => page.evaluate(() => navigator.serviceWorker.controller !== null)).toBe(true);
}

/** In both colour schemes, axe must find no serious fault, and nothing may be wider than the screen. */
export async function expectAccessible(page) {
  if (!(await page.evaluate(() => "axe" in window))) await page.evaluate(axe.source);
  for (const colorScheme of ["dark", "light"]) {
    await page.emulateMedia({ colorScheme });
    const { violations } = await page.evaluate(() =>
      axe.run({ resultTypes: ["violations"], preload: false }),
    );
    const serious = violations.filter(({ impact }) => impact === "serious" || impact === "critical");
    expect(
      serious.flatMap(({ id, nodes }) => nodes.map((node) => `${id}: ${node.html}: ${node.failureSummary}`)),
    ).toEqual([]);
  }
  const tooWide = await page.evaluate(() => {
    const areas = document.querySelectorAll("html, .app, .view, .session-list, .panel, .dock, dialog");
    return [...areas].filter((area) => area.scrollWidth > area.clientWidth + 1).map((area) => area.className);
  });
  expect(tooWide).toEqual([]);
}

export { expect };
