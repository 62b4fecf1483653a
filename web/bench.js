// The web page's part of `make bench`. docs/performance.md describes each measurement.

import { once } from "node:events";
import { createReadStream } from "node:fs";
import { connect, createServer } from "node:net";
import { setTimeout as sleep } from "node:timers/promises";
import { chromium } from "@playwright/test";
import { BROWSER, DESK, PHONE } from "./tests/support/browser.js";
import { ownAddress, Rig, until } from "./tests/support/rig.js";
import { addTurns } from "./tests/support/transcript.js";

const ROUNDS = 21;
/** An agent's first turns are slower than its later ones. */
const WARM_UP = 2;
const REST = 1200;

const browser = await chromium.launch(BROWSER);
const now = () => performance.timeOrigin + performance.now();
const median = (samples) => samples.toSorted((one, other) => one - other)[Math.floor(samples.length / 2)];
const report = (figure) => console.log(JSON.stringify(figure));

/** Runs `measure` with this many rigs, and removes them afterwards. */
async function withRigs(count, measure) {
  const rigs = await Promise.all(Array.from({ length: count }, () => Rig.start()));
  await measure(...rigs).finally(() => Promise.all(rigs.map((rig) => rig.close())));
}

/** Pairs a browser. In its page, `paintedAt(selector, count)` gives the time at which that many matches were painted. */
async function pairedPage(link, size = DESK) {
  const page = await (await browser.newContext(size)).newPage();
  await page.addInitScript(() => {
    window.paintedAt = async (selector, count = 1) => {
      while (document.querySelectorAll(selector).length < count) await new Promise(requestAnimationFrame);
      await new Promise((resolve) => setTimeout(resolve));
      return performance.timeOrigin + performance.now();
    };
  });
  await page.goto(link.url);
  await until("the page's offline copy", () =>
    page.evaluate(() => navigator.serviceWorker.controller !== null),
  );
  return page;
}

async function sending(rig) {
  const { id } = await rig.spawn("api");
  const link = await rig.link();
  const page = await pairedPage(link);
  const reachedModelAt = async (text) =>
    (await until(text, () => rig.modelRequests().find((request) => request.prompts.at(-1)?.trim() === text)))
      .at / 1000;
  const [fromPage, fromCommand] = [[], []];
  for (let round = 0; round < WARM_UP + ROUNDS; round++) {
    await page.goto(`${link.page}#/sessions/${id}`);
    await page.getByRole("textbox").fill(`page ${round}`);
    await sleep(REST);
    const pressedAt = now();
    await page.keyboard.press("Enter");
    fromPage.push((await reachedModelAt(`page ${round}`)) - pressedAt);

    await page.goto("about:blank");
    await sleep(REST);
    const startedAt =
      Number(await rig.sh(`date +%s%N; exec ackmux -S ${rig.socket} send api 'command ${round}' >&2`)) / 1e6;
    fromCommand.push((await reachedModelAt(`command ${round}`)) - startedAt);
  }
  const [value, baseline] = [fromPage, fromCommand].map((times) => median(times.slice(WARM_UP)));
  report({ name: "page: ms from Enter to the model, against send", value, baseline, bar: baseline + 50 });
}

async function dialogs(rig) {
  const { id, pane } = await rig.spawn("api");
  const link = await rig.link();
  const page = await pairedPage(link);
  await page.goto(`${link.page}#/sessions/${id}`);
  const pipe = `${rig.folder}/output`;
  await rig.sh(`mkfifo ${pipe}`);
  await rig.tmux("pipe-pane", "-t", pane, `cat > ${pipe}`);
  let drawnAt = null;
  createReadStream(pipe).on("data", (output) => {
    if (output.includes("proceed?")) drawnAt ??= now();
  });
  const times = [];
  for (let round = 0; round < ROUNDS; round++) {
    await sleep(REST);
    drawnAt = null;
    const shownAt = page.evaluate(() => paintedAt(".dialog-card .option"));
    await rig.json("send", "api", `<<run touch file-${round}>>`);
    times.push((await shownAt) - drawnAt);
    await rig.json("answer", "api", "--yes");
    await rig.json("wait", "api");
  }
  report({ name: "page: ms from an agent's dialog to its card, median", value: median(times), bar: 400 });
  report({ name: "page: ms from an agent's dialog to its card, worst", value: Math.max(...times), bar: 400 });
}

/**
 * Loads the large and the small case in turns. `prepare` sets up a rig with that many items, and returns
 * the route to load, and the selector and number of the elements that mean that it is open.
 */
function opening(name, size, prepare) {
  return withRigs(2, async (...rigs) => {
    const loads = [];
    for (const [index, rig] of rigs.entries()) {
      const [route, ...shown] = await prepare(rig, index === 0 ? size : size / 10);
      const link = await rig.link();
      const page = await pairedPage(link, PHONE);
      await page.goto("about:blank");
      loads.push(async () => {
        await sleep(REST);
        await page.goto(`${link.page}#${route}`, { waitUntil: "commit" });
        const time = await page.evaluate(
          async (shown) => (await paintedAt(...shown)) - performance.timeOrigin,
          shown,
        );
        await page.goto("about:blank");
        return time;
      });
    }
    const times = [[], []];
    for (let round = 0; round < ROUNDS; round++)
      for (const index of [0, 1]) times[index].push(await loads[index]());
    const [value, baseline] = times.map(median);
    report({ name: `page: ms to open ${name}, against a tenth`, value, baseline, bar: 2 * baseline });
  });
}

async function manySessions(rig, count) {
  for (let index = 0; index < count; index++) {
    await rig.spawnStandIn(`agent-${index}`, "--prompt", `Work on the task number ${index}`);
  }
  return ["/", ".session-row", count];
}

async function longConversation(rig, turns) {
  const { id } = await rig.spawn("api");
  await rig.json("send", "api", "hello", "--reply");
  const answer = (turn) =>
    `Step **${turn}** is done:\n\n- the parser\n- its tests\n\n\`\`\`rust\nfn step() -> u32 { ${turn} }\n\`\`\``;
  addTurns((await rig.json("explain", "api")).transcript, turns, answer);
  return [`/sessions/${id}`, ".reply", 25];
}

const longDiff = (linesInFile) => async (rig, lines) => {
  const { id, folder } = await rig.spawnStandIn("api", "--worktree", "api");
  const each = Math.min(lines, linesInFile);
  await rig.sh(
    `for n in $(seq ${lines / each}); do seq -f 'let value = compute(%g);' ${each} > file$n.rs; done`,
    folder,
  );
  return [`/sessions/${id}/changes`, ".diff-line", 50];
};

/** Counts every byte that the daemon sends until a new browser has paired and has its offline copy. */
async function firstLoad(rig) {
  await rig.spawnStandIn("api");
  let bytes = 0;
  const counter = createServer((client) => {
    const daemon = connect(8478, rig.address).on("data", (chunk) => {
      bytes += chunk.length;
    });
    for (const socket of [client, daemon]) socket.on("error", () => {}).unref();
    client.pipe(daemon).pipe(client);
  });
  const address = ownAddress();
  await once(counter.listen(8080, address).unref(), "listening");
  await pairedPage(await rig.link("--url", `http://${address}:8080`), PHONE);
  report({ name: "page: KB of the first load", value: bytes / 1000, bar: 200 });
}

try {
  for (const measure of [
    () => withRigs(1, firstLoad),
    () => withRigs(1, sending),
    () => withRigs(1, dialogs),
    () => opening("200 sessions", 200, manySessions),
    () => opening("5,000 turns", 5000, longConversation),
    () => opening("10,000 lines in one file", 10_000, longDiff(10_000)),
    () => opening("10,000 lines in 100 files", 10_000, longDiff(100)),
  ]) {
    await measure();
    await Promise.all(browser.contexts().map((context) => context.close()));
  }
} finally {
  await browser.close();
}
