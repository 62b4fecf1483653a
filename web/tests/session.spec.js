// The overview and a session, with a real agent.

import { existsSync, readFileSync } from "node:fs";
import { join } from "node:path";
import {
  button,
  dialogCard,
  expect,
  expectAccessible,
  message,
  open,
  reply,
  send,
  test,
  textBox,
} from "./support/fixtures.js";
import { until } from "./support/rig.js";
import { addTurns } from "./support/transcript.js";

test("an agent is started, talked to, approved, interrupted, stopped and resumed @both", async ({
  rig,
  device,
}) => {
  rig.answerWith(
    "first prompt",
    "# Plan\n\n- **one**\n- `two`\n\n```python\nimport os  # why\n```\n\n| a | b |\n| - | - |\n| 1 | 2 |",
  );
  const page = await device();
  await button(page, "Start an agent").click();
  await page.getByLabel("Name", { exact: true }).fill("login");
  await page.getByLabel("First prompt").fill("the first prompt");
  await page.getByLabel("trust the folder").check();
  await expectAccessible(page);
  await button(page, "Start").click();

  await expect(message(page, "the first prompt")).toContainText("Delivered");
  const answer = reply(page);
  await expect(answer.getByRole("heading", { name: "Plan" })).toBeVisible();
  await expect(answer.getByRole("cell")).toHaveText(["1", "2"]);
  await expect(answer.locator(".token-keyword")).toHaveText("import");
  await expect(page.locator(".session > header")).toContainText(/login.*\$0\.\d+/);
  const session = await rig.json("explain", "login");
  expect(session.branch).toBe("login");
  await expect.poll(async () => (await rig.json("explain", "login")).unread).toBe(false);

  await send(page, "<<run touch approved.txt>>");
  await expect(dialogCard(page)).toContainText("touch approved.txt");
  await expect(page).toHaveTitle("(1) login · ackmux");
  await send(page, "after the dialog");
  await expect(message(page, "after the dialog")).toContainText(/Queued.*It is asking/);
  await expect(button(dialogCard(page), "Yes")).toBeEnabled();
  expect(await dialogCard(page).locator(":focus, :checked, .primary").count()).toBe(0);
  await expectAccessible(page);
  await button(dialogCard(page), "Yes").click();
  await expect(message(page, "after the dialog")).toContainText("Delivered");
  expect(existsSync(join(session.folder, "approved.txt"))).toBe(true);
  await expect(page).toHaveTitle("login · ackmux");
  await expect(page.getByLabel("The input of Bash")).toHaveCount(0);
  await page.locator(".tool summary").click();
  await expect(page.getByLabel("The input of Bash")).toContainText("command: touch approved.txt");

  await page.getByRole("link", { name: "Screen" }).click();
  await expect(page.locator(".screen")).toContainText("heard: after the dialog");
  const colours = await page
    .locator(".screen span")
    .evaluateAll((spans) => spans.map((span) => span.style.color));
  expect(colours.filter((colour) => colour.startsWith("rgb")).length).toBeGreaterThan(0);
  await page.getByRole("link", { name: "Conversation" }).click();
  await expect(page.getByRole("region", { name: "Conversation" })).toBeVisible();

  await send(page, "<<pause never>>");
  await expect(message(page, "pause never")).toContainText("Delivered");
  await button(page, "Interrupt").click();
  await expect(page.getByText("turn was interrupted")).toHaveCount(1);

  await button(page, "Stop").click();
  await button(page.getByRole("dialog"), "Stop").click();
  await expect(page.locator(".session > header")).toContainText("Stopped");
  await send(page, "while stopped");
  await expect(message(page, "while stopped")).toContainText(/Queued.*The session is stopped/);
  await button(page, "Resume").click();
  await expect(answer.last()).toContainText("while stopped");
  await expect(page.locator(".bubble")).toHaveText([
    "the first prompt",
    "<<run touch approved.txt>>",
    "after the dialog",
    "<<pause never>>",
    "while stopped",
  ]);
});

test("the overview puts those first who need a person, and finds an agent that was started by hand @both", async ({
  rig,
  device,
}) => {
  const [, working, blocked] = await Promise.all(["a", "b", "c", "d"].map((name) => rig.spawnStandIn(name)));
  const page = await device();
  await rig.json("send", "d", "tidy up");
  await working.fault({ Work: true });
  await blocked.ask("May I?");
  await rig.tmux("new-session", "-d", "-s", "by-hand", "claude");
  await expect(page.locator(".session-row")).toHaveText([
    /^cNeeds an answer.*Asks: May I\?/,
    /^dFinished.*tidy up/,
    /^aIdle/,
    /^bWorking/,
    /^by-handIdle/,
  ]);
  await expect(page).toHaveTitle("(1) ackmux");
  await expectAccessible(page);

  await page.getByRole("link", { name: /^by-hand/ }).click();
  await send(page, "hello");
  await expect(message(page, "hello")).toContainText("Delivered");
  await page.getByRole("link", { name: "Changes" }).click();
  await expect(page.getByText("This session has no worktree")).toBeVisible();
});

test("older turns come on demand, and a new conversation replaces the old one", async ({ rig, device }) => {
  const session = await rig.spawn("api");
  await rig.json("send", "api", "the oldest", "--reply");
  addTurns((await rig.json("explain", "api")).transcript, 100);
  const page = await device({ session });
  await expect(message(page, "prompt 99")).toBeInViewport();
  await expect(page.locator(".bubble")).toHaveCount(25);
  await button(page, "Show earlier turns").click();
  await expect(page.locator(".bubble")).toHaveCount(75);
  await expect(message(page, "prompt 75")).toBeInViewport();
  await button(page, "Show earlier turns").click();
  await expect(page.locator(".bubble")).toHaveText([
    "the oldest",
    ...Array.from({ length: 100 }, (_, turn) => `prompt ${turn}`),
  ]);
  await expect(button(page, "Show earlier turns")).toBeHidden();

  await textBox(page).fill("/clear");
  await page.getByLabel("Run it as one of").check();
  await button(page, "Send").click();
  await send(page, "a fresh start");
  await expect(reply(page, "heard: a fresh start")).toBeInViewport();
  await expect(message(page, "a fresh start")).toHaveCount(1);
  await expect(message(page, "prompt 99")).toHaveCount(0);
});

test("pictures from a file and from the clipboard survive a reload, and reach the model", async ({
  rig,
  device,
}) => {
  const page = await device({ session: await rig.spawn("api") });
  const chooser = page.locator("input[type=file]");
  await chooser.setInputFiles({
    name: "notes.png.txt",
    mimeType: "text/plain",
    buffer: Buffer.from("words"),
  });
  await expect(page.getByRole("alert")).toContainText("not a picture");
  await button(page, "Close").click();
  const buffer = readFileSync(new URL("../page/icon-192.png", import.meta.url));
  await chooser.setInputFiles({ name: "icon.png", mimeType: "image/png", buffer });
  await textBox(page).evaluate(async (box) => {
    const context = new OffscreenCanvas(3000, 300).getContext("2d");
    const noise = context.createImageData(3000, 300);
    noise.data.set(noise.data.map(() => Math.random() * 256));
    context.putImageData(noise, 0, 0);
    const clipboardData = new DataTransfer();
    clipboardData.items.add(
      new File([await context.canvas.convertToBlob()], "photo.png", { type: "image/png" }),
    );
    box.dispatchEvent(new ClipboardEvent("paste", { clipboardData }));
  });
  await textBox(page).fill("what is this?\nTwo lines.");
  await expect(button(page, "Remove photo.jpg")).toBeVisible();

  await page.reload();
  await expect(textBox(page)).toHaveValue("what is this?\nTwo lines.");
  await expect(page.getByRole("button", { name: /^Remove/ })).toHaveCount(2);
  await button(page, "Send").click();
  await expect(message(page, "what is this?")).toContainText(
    /icon.png arrived as a picture.*photo.jpg arrived as a picture/,
  );
  await expect.poll(() => rig.modelRequests().at(-1)?.pictures.length).toBe(2);
  await page.reload();
  await expect(message(page, "what is this?")).toHaveCount(1);
  await expect(textBox(page)).toHaveValue("");
  await expect(page.getByRole("button", { name: /^Remove/ })).toHaveCount(0);
});

test("text from a model, a name, a screen and a diff stays text", async ({ rig, device }) => {
  const elsewhere = `http://${rig.address}:3000`;
  const markup = `<img src="${elsewhere}/a.png" onerror="document.title='run'">`;
  rig.answerWith(
    "look",
    `x ${markup}\n\n<script>document.title='run'</script>\n\n![seen](${elsewhere}/b.png) [click](javascript:alert(1))`,
  );
  const name = "<b>a&b #1?%2F";
  const session = await rig.spawn(name, "--worktree", "odd");
  await rig.succeed("sh", ["-c", 'echo "$0" > "<i>*.html"; echo other > "<i>b.html"', `${markup} \u202e`], {
    cwd: session.folder,
  });
  const page = await device({ session });
  await expect(page.getByRole("heading", { name })).toBeVisible();
  await send(page, `look ${markup}`);
  const answer = reply(page);
  await expect(answer).toContainText(`x ${markup}`);
  await expect(answer).toContainText("<script>");
  await expect(answer.getByRole("link")).toHaveText(["seen"]);
  await expect(page.locator(".bubble")).toHaveText(`look ${markup}`);
  const foreign = page.locator("main").locator("img, script, b, i");
  await expect(foreign).toHaveCount(0);

  await open(page, `/sessions/${session.id}/screen`);
  await expect(page.locator(".screen")).toContainText("<img src=");
  await expect(foreign).toHaveCount(0);
  await open(page, `/sessions/${session.id}/changes`);
  await expect(page.locator(".diff-line.added code")).toHaveText([`${markup} <U+202E>`, "other"]);
  await expect(foreign).toHaveCount(0);
  await expect(page).toHaveTitle(`${name} · ackmux`);
});

test("a lost message stays with its own session when another agent takes the pane", async ({
  rig,
  device,
}) => {
  await rig.tmux("new-session", "-d", "-s", "by-hand", "claude; claude");
  await rig.json("wait", "by-hand");
  const { id, pid } = await rig.json("explain", "by-hand");
  await rig.tmux("send-keys", "-t", "by-hand", "a draft");
  await until("the draft", async () => (await rig.json("explain", "by-hand")).input === "draft");
  await rig.run(["send", "by-hand", "for the first agent", "--no-wait"]);
  process.kill(pid, "SIGKILL");
  await until("the second agent", async () => (await rig.json("list")).some((session) => session.id > id));
  await rig.json("send", "by-hand", "for the second agent");

  const page = await device({ session: { id } });
  await expect(page.getByText("This session is gone")).toBeVisible();
  await expect(page.locator(".message")).toHaveText([/^for the first agentNot delivered/]);
});

test("an interrupt that arrives late leaves the next turn alone", async ({ rig, device }) => {
  const agent = await rig.spawnStandIn("api");
  const page = await device({ session: agent });
  const work = async (isWorking) => {
    await agent.fault({ Work: isWorking });
    await rig.json("wait", "api", "--until", isWorking ? "working" : "idle");
  };
  await page.route(/interrupt/, async (route) => {
    await work(false);
    await work(true);
    await route.continue();
  });
  await work(true);
  await button(page, "Interrupt").click();
  await expect(page.getByRole("alert")).toContainText("Nothing was done");
  expect((await rig.json("explain", "api")).state).toBe("working");
});

test("a keyboard reaches a session, its text box and its dialog @desk", async ({ rig, device }) => {
  const agent = await rig.spawnStandIn("api");
  const page = await device();
  const tabTo = async (target, key = "Tab") => {
    await expect(target).toBeEnabled();
    for (
      let presses = 0;
      presses < 30 && !(await target.evaluate((node) => node === document.activeElement));
      presses++
    ) {
      await page.keyboard.press(key);
    }
    await expect(target).toBeFocused();
  };
  await tabTo(page.getByRole("link", { name: /^api/ }));
  await page.keyboard.press("Enter");
  await expect(page.getByRole("heading", { name: "api" })).toBeFocused();
  await tabTo(textBox(page));
  await page.keyboard.type("one");
  await page.keyboard.press("Shift+Enter");
  await page.keyboard.type("two\n\n");
  await expect(page.locator("[aria-live]")).toContainText("Reply:");
  expect(agent.prompts()).toEqual(["one\ntwo"]);

  await agent.ask("May I?");
  await expect(page.locator("[aria-live]")).toContainText("api needs you");
  await expect(textBox(page)).toBeFocused();
  await tabTo(button(dialogCard(page), "No"), "Shift+Tab");
  await page.keyboard.press("Enter");
  await expect.poll(agent.answers).toEqual(["No"]);
  await expect(dialogCard(page)).toHaveCount(0);
  await page.keyboard.press("Tab");
  await expect(page.locator(".dock :focus")).toHaveCount(1);
});
