// A lost connection and a killed daemon at each step of a send and of an answer, with a real agent and
// two devices. The phone goes through a proxy, and the desk calls the daemon directly.

import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { DESK } from "./support/browser.js";
import {
  awaitOfflineCopy,
  test as base,
  button,
  dialogCard,
  expect,
  message,
  reply,
  send,
} from "./support/fixtures.js";
import { LossyProxy } from "./support/proxy.js";

const test = base.extend({
  setUp: async ({ rig, device }, use) => {
    const session = await rig.spawn("api");
    const desk = await device({ session, ...DESK });
    const proxy = await LossyProxy.start(`${rig.address}:8478`);
    const phone = await device({ session, flags: ["--url", proxy.url] });
    await awaitOfflineCopy(phone);
    await use({ session, phone, desk, proxy });
    proxy.close();
  },
});

/** Each device shows each prompt once, as delivered, and each reply once. The model has had each once. */
async function expectEachOnce(rig, pages, prompts) {
  await rig.json("send", "api", "the end", "--reply");
  const all = [...prompts, "the end"];
  expect(rig.prompts()).toEqual(all);
  for (const page of pages) {
    await expect(page.locator(".bubble")).toHaveText(all);
    await expect(page.locator(".receipt strong")).toHaveText(all.map(() => "Delivered"));
    await expect(page.getByRole("article", { name: "Reply" })).toHaveCount(all.length);
  }
}

test("a message arrives once when the connection is cut at any step", async ({
  rig,
  setUp: { phone, desk, proxy },
}) => {
  const sent = [];
  for (const what of ["request", "reply"]) {
    for (const reloads of [false, true]) {
      const text = `lost ${what}${reloads ? " and a reload" : ", no reload"}`;
      const lost = proxy.lose(what, "/v1/messages");
      await send(phone, text);
      await lost;
      await expect(phone.getByText("No connection to ackmux")).toBeVisible();
      if (reloads) await phone.reload();
      if (what === "request") {
        await expect(message(phone, text)).toContainText("Not yet confirmed");
        await expect(message(phone, text).getByRole("button")).toHaveCount(0);
      } else {
        await expect(message(desk, text)).toContainText("Delivered");
      }
      proxy.restore();
      await expect(reply(phone, `heard: ${text}`)).toBeVisible();
      sent.push(text);
    }
  }
  for (const point of ["after_paste", "after_submit", "before_verdict"]) {
    const text = `cut ${point}`;
    const pause = rig.pauseAt(point);
    await send(phone, text);
    await pause.reached();
    proxy.cut();
    pause.resume();
    await expect(reply(desk, `heard: ${text}`)).toBeVisible();
    proxy.restore();
    await expect(reply(phone, `heard: ${text}`)).toBeVisible();
    sent.push(text);
  }
  await expectEachOnce(rig, [phone, desk], sent);
});

test("a message arrives once when the daemon is killed at any step", async ({
  rig,
  setUp: { phone, desk },
}) => {
  const points = [
    "stored",
    "before_paste",
    "after_paste",
    "before_submit",
    "after_submit",
    "before_verdict",
    "after_verdict",
  ];
  for (const [index, point] of points.entries()) {
    const died = rig.killAt(point);
    await send(index % 2 ? desk : phone, `killed ${point}`);
    await died();
    // Without this, the supervisor would take the next kill for a crash loop.
    await rig.json("daemon", "stop");
    await rig.json("daemon", "start");
    for (const page of [phone, desk]) await expect(reply(page, `heard: killed ${point}`)).toBeVisible();
  }
  await expectEachOnce(
    rig,
    [phone, desk],
    points.map((point) => `killed ${point}`),
  );
});

test("an answer is given once, or the page says that it was not, whatever fails", async ({ rig, setUp }) => {
  const { session, phone, desk, proxy } = setUp;
  const file = join(session.folder, "runs.txt");
  const runs = () => (existsSync(file) ? readFileSync(file, "utf8").trim().split("\n") : []);
  const yes = (page) => button(dialogCard(page), "Yes");
  const cut = (what) => async () => {
    const lost = proxy.lose(what, "/answer");
    await yes(phone).click();
    await lost;
    await expect(phone.getByText("No connection to ackmux")).toBeVisible();
    proxy.restore();
    await expect(phone.getByText("Answered: Yes")).toBeVisible();
  };
  const kill = (point, isAnswered) => async () => {
    const died = rig.killAt(point);
    await yes(phone).click();
    await died();
    await expect(phone.getByRole("alert")).toContainText("may or may not have your answer");
    await button(phone, "Close").click();
    if (!isAnswered) await yes(desk).click();
  };
  const bothPress = async () => {
    const pause = rig.pauseAt("before_answer");
    await yes(phone).click();
    await pause.reached();
    await yes(desk).click();
    await expect(dialogCard(desk)).toHaveCount(0);
    pause.resume();
    await expect(phone.getByRole("alert")).toContainText("did not take your answer");
  };
  const steps = {
    request: cut("request"),
    reply: cut("reply"),
    before: kill("before_answer", false),
    after: kill("after_answer", true),
    both: bothPress,
  };

  const answers = async () =>
    (await rig.events("dialog.answer")).filter((event) => event.outcome === "closed").length;
  const answersBefore = await answers();
  const done = [];
  for (const [name, step] of Object.entries(steps)) {
    rig.react(`case ${name}`, `<<run echo ${name} | tee -a runs.txt>>`);
    await expect(phone.getByText("Answered: Yes")).toHaveCount(0);
    await send(desk, `case ${name}`);
    await expect(dialogCard(phone)).toContainText(`echo ${name}`);
    await step();
    done.push(name);
    for (const page of [phone, desk]) {
      await expect(reply(page, `tool said: ${name}`)).toBeVisible();
      await expect(dialogCard(page)).toHaveCount(0);
    }
    expect(runs()).toEqual(done);
  }
  expect((await answers()) - answersBefore).toBe(done.length);
  await expectEachOnce(
    rig,
    [phone, desk],
    done.map((name) => `case ${name}`),
  );
});
