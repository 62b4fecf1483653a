// A message's receipt, and messages that are written with no connection.

import {
  awaitOfflineCopy,
  button,
  expect,
  expectAccessible,
  message,
  open,
  reply,
  send,
  test,
  textBox,
} from "./support/fixtures.js";

test("a queued message can be cancelled, and a lost one is sent again once @both", async ({
  rig,
  device,
}) => {
  const agent = await rig.spawnStandIn("api");
  const [page, other] = [await device({ session: agent }), await device({ session: agent })];
  await agent.fault({ Work: true });
  await rig.json("wait", "api", "--until", "working");
  await send(page, "never mind");
  await expect(message(other, "never mind")).toContainText(/Queued.*The agent is busy/);
  await expect(button(page, "Send again")).toHaveCount(0);
  await button(page, "Cancel").click();
  await expect(message(other, "never mind")).toContainText("Cancelled");
  for (const each of [page, other]) await button(each, "Dismiss").click();

  const long = `too late ${"word ".repeat(100)}end`;
  await rig.run(["send", "api", long, "--expires", "1s", "--no-wait"]);
  await expect(message(page, long)).toContainText(/Not delivered.*expired/);
  await expect(page).toHaveTitle(/^\(1\)/);
  await expectAccessible(page);
  await agent.fault({ Work: false });
  await rig.json("wait", "api");
  const pause = rig.pauseAt("stored");
  // Both presses are made before either device hears of the other's.
  await other.route("**/v1/overview*", () => {});
  const otherPress = await button(other, "Send again").elementHandle();
  await button(page, "Send again").click();
  await pause.reached();
  const answered = other.waitForResponse(/resend/);
  await otherPress.evaluate((press) => press.click());
  await answered;
  pause.resume();
  await expect(message(page, long)).toHaveText([/Delivered/]);
  await rig.json("send", "api", "last");
  expect(agent.prompts()).toEqual([long, "last"]);
  await expect(page).toHaveTitle("api · ackmux");
});

test("a message that may have arrived says so, and cannot be sent again with one press", async ({
  rig,
  device,
}) => {
  const agent = await rig.spawnStandIn("api");
  const page = await device({ session: agent });
  await agent.fault({ Exit: "AtEnter" });
  await send(page, "in doubt");
  await expect(message(page, "in doubt")).toContainText("May not have arrived");
  await page.reload();
  await expect(page.getByRole("link", { name: "Look at the screen" })).toBeVisible();
  await expect(button(page, "Send again")).toHaveCount(0);
  await button(page, "Dismiss").click();
  await expect(message(page, "in doubt")).toHaveCount(0);
  expect(await rig.json("queue")).toEqual([]);
});

test("messages that are written offline outlast a reload, and go once and in order from two tabs @both", async ({
  rig,
  device,
}) => {
  const page = await device({ session: await rig.spawn("api") });
  await awaitOfflineCopy(page);
  await page.context().setOffline(true);
  await expect(page.getByText("No connection to ackmux")).toBeVisible();
  for (const text of ["first", "a mistake", "second"]) {
    await send(page, text);
    await expect(message(page, text)).toContainText("Not yet sent");
  }
  await button(message(page, "a mistake"), "Edit").click();
  await expect(textBox(page)).toHaveValue("a mistake");

  await page.reload();
  await expect(page.locator(".message")).toHaveText([/^firstNot yet sent/, /^secondNot yet sent/]);
  await expectAccessible(page);
  await send(page, "third");
  const tab = await page.context().newPage();
  await tab.goto(page.url());
  await expect(message(tab, "third")).toContainText("Not yet sent");
  await rig.json("rename", "api", "renamed");

  await page.context().setOffline(false);
  for (const each of [page, tab]) {
    await expect(reply(each, "heard: third")).toBeVisible();
    await expect(each.locator(".message")).toHaveText([
      /^first.*Delivered/,
      /^second.*Delivered/,
      /^third.*Delivered/,
    ]);
  }
  await rig.json("send", "renamed", "last", "--reply");
  expect(rig.prompts()).toEqual(["first", "second", "third", "last"]);
});

test("an unsent message never goes to another session of the same name, or by itself after a day", async ({
  rig,
  device,
}) => {
  const [first, web] = [await rig.spawnStandIn("api"), await rig.spawnStandIn("web")];
  const page = await device({ session: web });
  await expect(textBox(page)).toBeVisible();
  await page.context().setOffline(true);
  await expect(page.getByText("No connection to ackmux")).toBeVisible();
  await page.clock.setFixedTime(Date.now() - 25 * 3600 * 1000);
  await send(page, "from yesterday");
  await expect(message(page, "from yesterday")).toBeVisible();
  await page.clock.setSystemTime(Date.now());
  await open(page, `/sessions/${first.id}`);
  await send(page, "for the first api");
  await rig.json("stop", "api");
  await rig.json("rm", "api");
  const second = await rig.spawnStandIn("api");

  await page.context().setOffline(false);
  await expect(message(page, "for the first api")).toContainText(/Not sent.*Another session/);
  await open(page, "/");
  await expect(page.getByRole("link", { name: "A message to api is still on this device" })).toBeVisible();
  await page.getByRole("link", { name: /^web.*1 in the outbox/ }).click();
  await expect(message(page, "from yesterday")).toContainText("over a day old");
  expect([second.prompts(), web.prompts()]).toEqual([[], []]);
  await button(page, "Send now").click();
  await expect(message(page, "from yesterday")).toContainText("Delivered");
});

test("what was written on a revoked device does not go by itself after a new pairing", async ({
  rig,
  device,
}) => {
  const agent = await rig.spawnStandIn("api");
  const page = await device({ session: agent });
  await expect(textBox(page)).toBeVisible();
  await page.context().setOffline(true);
  await expect(page.getByText("No connection to ackmux")).toBeVisible();
  await send(page, "from a stranger");
  await rig.json("web", "devices", "revoke", "--all");
  await page.context().setOffline(false);
  await page.getByLabel("Code or link").fill((await rig.link()).url);
  await button(page, "Pair this device").click();
  await send(page, "from the owner");
  await expect(message(page, "from the owner")).toContainText("Delivered");
  await expect(message(page, "from a stranger")).toContainText("before this device was unpaired");
  expect(agent.prompts()).toEqual(["from the owner"]);
});

test("a reload in the same moment as Send neither loses nor doubles the message", async ({ rig, device }) => {
  const agent = await rig.spawnStandIn("api");
  const page = await device({ session: agent });
  await textBox(page).fill("in a hurry");
  const reloaded = page.waitForEvent("load");
  await button(page, "Send").evaluate((send) => {
    // This transaction never ends, so the page's own cannot be committed before the reload.
    indexedDB.open("ackmux").onsuccess = ({ target }) => {
      const rows = target.result.transaction("outbox", "readwrite").objectStore("outbox");
      const keepBusy = () => rows.count().addEventListener("success", keepBusy);
      keepBusy();
      send.click();
      location.reload();
    };
  });
  await reloaded;
  await expect(message(page, "in a hurry")).toHaveText([/Delivered/]);
  await expect(textBox(page)).toHaveValue("");
  expect(agent.prompts()).toEqual(["in a hurry"]);
});

test("the page can be installed", async ({ device }) => {
  const page = await device();
  await awaitOfflineCopy(page);
  const devtools = await page.context().newCDPSession(page);
  const { errors, manifest } = await devtools.send("Page.getAppManifest");
  expect([errors, manifest.display]).toEqual([[], "kStandalone"]);
  const { installabilityErrors } = await devtools.send("Page.getInstallabilityErrors");
  // A test's browser counts as a private window, from which nothing can be installed.
  expect(installabilityErrors.filter(({ errorId }) => errorId !== "in-incognito")).toEqual([]);
});
