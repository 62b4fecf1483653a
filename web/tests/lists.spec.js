// Jobs, scheduled messages, usage and search.

import { button, expect, expectAccessible, message, open, send, test } from "./support/fixtures.js";
import { addTurns } from "./support/transcript.js";

const goTo = (page, name) =>
  page.getByRole("navigation", { name: "Sections" }).getByRole("link", { name }).click();

test("jobs and scheduled messages are added, followed and cancelled @both", async ({ rig, device }) => {
  const agent = await rig.spawnStandIn("api");
  const page = await device();
  const cards = page.locator(".view .card");
  await expect(page.getByRole("link", { name: /^api/ })).toBeVisible();
  await goTo(page, "Jobs");
  await expect(page.getByText("No jobs")).toBeVisible();
  const runJob = async (brief) => {
    await button(page, "Run a job").click();
    await page.getByLabel("What to do").fill(brief);
    await page.getByLabel(/^Check/).fill("test -e a.txt");
    await button(page, "Run").click();
  };
  await runJob("quick work");
  await expect(cards).toHaveText([/^apiCompleted/]);
  await agent.fault({ Linger: true });
  await runJob("slow work");
  await expect(cards).toHaveText([/^apiRunningslow work/, /^apiCompletedquick work/]);
  await expect(cards.locator(".excerpt")).toHaveText(["slow work", "quick work"]);
  await expectAccessible(page);
  await button(page, "Cancel").click();
  await expect(cards).toHaveText([/^apiCancelled/, /^apiCompleted/]);

  await goTo(page, "Scheduled");
  const schedule = async (text, when, label, value) => {
    await button(page, "Schedule a message").click();
    await page.getByRole("textbox", { name: "Message" }).fill(text);
    await page.getByLabel("When").selectOption(when);
    await page.getByLabel(label).fill(value);
    await button(page, "Schedule").click();
  };
  await schedule("next year", "Once", "Time", `${new Date().getFullYear() + 2}-01-01T09:00`);
  await schedule("hourly", "By a cron line", /^Cron line/, "not cron");
  await expect(page.getByRole("dialog").getByRole("alert")).toBeVisible();
  await page.getByLabel("When").selectOption("At an interval");
  await button(page, "Schedule").click();
  await expect(cards).toHaveText([/Every 1 hourhourly/, /Oncenext year/]);
  await expectAccessible(page);
  for (const left of [1, 0]) {
    await button(cards.first(), "Remove").click();
    await button(page.getByRole("dialog"), "Remove").click();
    await expect(cards).toHaveCount(left);
  }
  expect([await rig.json("schedule", "list"), await rig.json("queue")]).toEqual([[], []]);
});

test("the usage agrees with the command, and a search leads to its turn @both", async ({ rig, device }) => {
  for (const name of ["api", "web"]) {
    await rig.spawn(name);
    await rig.json("send", name, `the rate (limit) of ${name}`, "--reply");
  }
  addTurns((await rig.json("explain", "api")).transcript, 200);
  const page = await device();
  await goTo(page, "Usage");
  const rows = await rig.json("usage");
  expect(rows).toHaveLength(2);
  for (const { session, requests, cost_usd } of rows) {
    const cells = page.getByRole("row", { name: new RegExp(`^${session}`) }).getByRole("cell");
    await expect(cells).toHaveText([String(requests), /\d/, `$${cost_usd.toFixed(cost_usd < 0.1 ? 3 : 2)}`]);
  }
  await expect(page.getByRole("img", { name: /Cost by day and session/ }).locator("[title]")).toHaveCount(2);
  await expectAccessible(page);

  await goTo(page, "Search");
  await expect(page.getByLabel("Words to find")).toBeFocused();
  await page.keyboard.type("(LIMIT) api\n");
  const hits = page.locator(".view .card");
  await expect(hits).toHaveCount(2);
  await expect(hits.first().locator("mark")).toHaveText(["(limit)", "api"]);
  await expectAccessible(page);
  await hits.filter({ hasText: "prompt" }).click();
  await expect(page.locator(".hit")).toContainText("the rate (limit) of api");
  await expect(page.locator(".hit")).toBeInViewport();
  await expectAccessible(page);
  await send(page, "from the search");
  await expect(message(page, "from the search")).toBeInViewport();
  await expect(page.getByText("Opened from a search")).toHaveCount(0);

  await rig.json("stop", "web");
  await rig.json("rm", "web");
  await open(page, "/search?q=limit+web");
  await hits.first().click();
  await expect(page.getByText("Its session is gone")).toBeVisible();
  await expect(page.locator(".hit")).toContainText("heard: the rate (limit) of web");
});
