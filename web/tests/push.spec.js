// Pushes, through a real ntfy server.

import { readFileSync, writeFileSync } from "node:fs";
import { join } from "node:path";
import { test as base, button, dialogCard, expect } from "./support/fixtures.js";
import { Ntfy, TOPIC } from "./support/ntfy.js";
import { until } from "./support/rig.js";

const test = base.extend({
  /** Starts a server, and adds an [ntfy] table with these lines. */
  ntfy: async ({ rig }, use) => {
    let server;
    await use(async (lines = "", options = {}) => {
      server = new Ntfy(rig.folder, options);
      await server.start();
      rig.settings(`[ntfy]\nserver = '${server.url}'\ntopic = '${TOPIC}'\ndelay = '0s'\n${lines}`);
      return server;
    });
    await server?.stop();
  },
});

/** Waits until the daemon has sent `count` pushes, and returns what the server has. */
async function awaitPushes(rig, server, count) {
  const posted = async () => (await rig.events("web.push")).filter((event) => event.outcome === "posted");
  await until(`${count} pushes`, async () => (await posted()).length >= count);
  return server.pushes();
}

const titles = (pushes) => pushes.map((push) => push.title);

test("a push names the session and opens it, holds no command or answer, and is sent once", async ({
  rig,
  ntfy,
  device,
}) => {
  const server = await ntfy();
  const session = await rig.spawn("api");
  const page = await device();
  await page.goto("about:blank");
  await rig.json("send", "api", "<<run touch private-name>>");
  const [{ click, priority }] = await awaitPushes(rig, server, 1);
  expect([click, priority]).toEqual([`http://${rig.address}:8478/#/sessions/${session.id}`, 4]);
  await rig.json("daemon", "stop");
  await rig.run(["send", "api", "private words", "--expires", "1s", "--no-wait"]);
  await awaitPushes(rig, server, 2);

  await page.goto(click);
  await expect(dialogCard(page)).toContainText("touch private-name");
  await page.goto("about:blank");
  await rig.json("answer", "api", "--yes");
  const pushes = await awaitPushes(rig, server, 3);
  expect(titles(pushes)).toEqual(["api needs you", "api has lost a message", "api has finished"]);
  expect(pushes[1].message).toContain("was not delivered: the message expired");
  expect(JSON.stringify(pushes)).not.toMatch(/private|tool said/);
});

test("with `details`, a push has the command or the answer, cut to the server's limit", async ({
  rig,
  ntfy,
}) => {
  const server = await ntfy("details = true");
  await rig.spawn("größe");
  await rig.json("send", "größe", "<<run touch shown-name>>");
  await awaitPushes(rig, server, 1);
  await rig.json("answer", "größe", "--no");
  rig.answerWith("tell me", "é".repeat(5000));
  await rig.json("send", "größe", "tell me");
  const [asking, finished] = await awaitPushes(rig, server, 2);
  expect([asking.title, finished.title]).toEqual(["größe needs you", "größe has finished"]);
  expect(asking.message).toContain("touch shown-name");
  expect(finished.message).toMatch(/^é{1000}…$/);
});

test("no push is sent while a person is looking, and what they leave open is pushed afterwards", async ({
  rig,
  ntfy,
  device,
}) => {
  const server = await ntfy("on = ['needs_person']");
  const [seen, left] = [await rig.spawnStandIn("seen"), await rig.spawnStandIn("left")];
  await device({ flags: ["--read-only"] });
  const page = await device({ session: seen });
  await page.clock.install();
  await page.reload();
  await expect(page.getByText("Nothing has been said yet")).toBeVisible();
  const round = rig.pauseAt("before_push_round");
  await seen.ask("May I?");
  await round.reached();
  round.resume();
  await left.ask("And may I?");
  await expect(page).toHaveTitle(/^\(2\)/);
  await button(dialogCard(page), "No").click();
  await expect(page).toHaveTitle(/^\(1\)/);
  expect(await server.pushes()).toEqual([]);

  await page.clock.fastForward("01:01");
  expect(titles(await awaitPushes(rig, server, 1))).toEqual(["left needs you"]);
});

test("a push waits for a server that is down, and its token and topic reach no log", async ({
  rig,
  ntfy,
}) => {
  const tokenFile = join(rig.folder, "token");
  writeFileSync(tokenFile, "tk_00000000000000000000000000000");
  const server = await ntfy(`token_file = '${tokenFile}'`, { isPrivate: true });
  const refused = await rig.run(["web", "test-push"]);
  expect([refused.code, refused.stderr]).toEqual([1, expect.stringContaining("401")]);
  const token = server.addUser();
  writeFileSync(tokenFile, `\ufeff${token}\r\n`);
  await rig.json("web", "test-push");

  await server.stop();
  await (await rig.spawnStandIn("api")).ask("May I?");
  await until("the failure", async () =>
    (await rig.events("web.push")).some((event) => event.outcome === "failed"),
  );
  await server.start();
  expect(titles(await awaitPushes(rig, server, 1))).toEqual(["ackmux", "api needs you"]);
  const log = readFileSync(join(rig.env.ACKMUX_HOME, "state/daemon.log"), "utf8");
  const printed = [
    log,
    refused.stderr,
    JSON.stringify(await rig.events("web.push")),
    (await rig.run(["config"])).stdout,
  ].join();
  expect(printed).toContain("cannot send a push");
  expect(printed).not.toMatch(new RegExp(`${TOPIC}|${token}`));

  rig.settings("detail = true");
  expect(await rig.run(["web", "test-push"])).toMatchObject({ code: 1, stdout: "" });
});
