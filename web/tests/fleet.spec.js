// A session on another host, through a real NATS server.

import { button, dialogCard, expect, message, reply, send, test } from "./support/fixtures.js";

test.use({ hasFleet: true });

test("another host's session is listed, messaged and answered, and its host can go offline", async ({
  rig,
  device,
}) => {
  const agent = await rig.otherHost.spawnStandIn("api");
  await rig.spawnStandIn("api");
  const page = await device();
  await agent.ask("May I?");
  await expect(page.locator(".session-row")).toHaveText([/^box\/apiNeeds an answer/, /^apiIdle/]);
  await page.getByRole("link", { name: /^box\/api/ }).click();
  await button(dialogCard(page), "Yes").click();
  await expect(dialogCard(page)).toHaveCount(0);
  await send(page, "from afar");
  await expect(reply(page)).toHaveCount(1);
  await expect(message(page, "from afar")).toHaveText([/Delivered/]);

  await rig.otherHost.json("daemon", "stop");
  await send(page, "while asleep");
  await expect(message(page, "while asleep")).toContainText(/Queued.*other host has not answered/);
  await expect(page.locator(".session > header")).toContainText("Host offline");
  await rig.otherHost.json("daemon", "start");
  await expect(reply(page)).toHaveCount(2);
  await expect(page.locator(".message")).toHaveText([/^from afar.*Delivered/, /^while asleep.*Delivered/]);
  expect([agent.answers(), agent.prompts()]).toEqual([["Yes"], ["from afar", "while asleep"]]);
});
