// `ackmux web`, pairing, and what keeps others out.

import { once } from "node:events";
import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { createServer } from "node:http";
import { join } from "node:path";
import jsQR from "jsqr";
import { button, dialogCard, expect, expectAccessible, open, test, textBox } from "./support/fixtures.js";
import { until } from "./support/rig.js";

const keyOf = (page) => page.evaluate(() => JSON.parse(localStorage.pairing).key);

/** Calls the daemon with curl, which can send any header, and returns the status. */
async function status(rig, path, ...flags) {
  const words = [
    "-s",
    "-o",
    "/dev/null",
    "-w",
    "%{http_code}",
    ...flags,
    `http://${rig.address}:8478${path}`,
  ];
  return Number((await rig.exec("curl", words)).stdout);
}

const pair = (rig, code) => status(rig, "/v1/device/pair", "--json", JSON.stringify({ code, name: "curl" }));

/** Reads the QR code that is drawn with half blocks, as a camera would. */
function scan(text) {
  const rows = text.split("\n").filter((row) => /^[ ▀▄█]+$/.test(row));
  const dots = rows.flatMap((row) => ["▀█", "▄█"].map((dark) => [...row].map((cell) => dark.includes(cell))));
  const zoomed = (items) => items.flatMap((item) => [item, item, item, item]);
  const pixels = zoomed(dots).flatMap((row) =>
    zoomed(row).flatMap((dark) => (dark ? [0, 0, 0, 255] : [255, 255, 255, 255])),
  );
  return jsQR(Uint8ClampedArray.from(pixels), dots[0].length * 4, dots.length * 4)?.data;
}

test("with no settings, the QR code's link pairs one device, which outlasts a restart @both", async ({
  rig,
  device,
  page,
}) => {
  const { stdout, stderr } = await rig.run(["web"]);
  const link = stdout.trim();
  expect(link).toMatch(/^http:\/\/127\.0\.0\.1:\d+\/#pair=[\w-]{19}$/);
  expect(scan(stderr)).toBe(link);

  const first = await device({ link });
  expect(first.url()).not.toContain("pair");
  await expect(first.getByText("No agents yet")).toBeVisible();
  await expectAccessible(first);
  await page.goto(link);
  await expect(page.getByRole("alert")).toContainText("has been used");
  await expectAccessible(page);

  await rig.json("daemon", "stop");
  await expect(first.getByText("No connection to ackmux")).toBeVisible();
  await expectAccessible(first);
  await rig.spawnStandIn("api");
  await expect(first.getByRole("link", { name: /^api/ })).toBeVisible();
  expect(await first.context().cookies()).toEqual([]);

  const state = join(rig.env.ACKMUX_HOME, "state");
  const files = readdirSync(state, { withFileTypes: true }).filter((entry) => entry.isFile());
  const stored = files.map(({ name }) => readFileSync(join(state, name), "latin1")).join();
  expect(stored).toContain((await rig.json("web", "devices"))[0].id);
  for (const secret of [await keyOf(first), link.slice(-19), link.slice(-19).replaceAll("-", "")]) {
    expect(stored.includes(secret)).toBe(false);
  }
});

test("a typed code pairs, and a revoked device is shut out at once", async ({ rig, page }) => {
  const { code, page: address } = await rig.link("--name", "My phone");
  await page.goto(address);
  await page.getByLabel("Code or link").fill(` ${code.toUpperCase().replaceAll("-", " ")} `);
  await button(page, "Pair this device").click();
  await expect(page.getByText("Paired as My phone")).toBeVisible();

  const headers = { authorization: `Bearer ${await keyOf(page)}` };
  const stream = await fetch(`${address}v1/events/stream`, { headers });
  expect((await rig.run(["web", "devices"])).stdout).toMatch(/My phone +full/);
  expect((await rig.run(["web", "devices", "revoke", "other"])).stderr).toContain("no device has");
  await rig.json("web", "devices", "revoke", "my phone");
  await expect(page.getByText("This device is no longer paired")).toBeVisible();
  await stream.text();
  expect((await fetch(`${address}v1/overview`, { headers })).status).toBe(401);
});

test("a second link keeps a browser one device, and the browser can unpair itself", async ({
  rig,
  device,
}) => {
  const page = await device();
  const [before] = await rig.json("web", "devices");
  const oldKey = await keyOf(page);
  await page.goto((await rig.link("--read-only")).url);
  await expect(page.getByText("read-only")).toBeVisible();
  expect(await rig.json("web", "devices")).toMatchObject([{ id: before.id, access: "read_only" }]);
  expect(await status(rig, "/v1/overview", "--oauth2-bearer", oldKey)).toBe(401);

  await button(page, "Unpair").click();
  await button(page.getByRole("dialog"), "Unpair").click();
  await expect(page.getByLabel("Code or link")).toBeVisible();
  expect(await rig.json("web", "devices")).toEqual([]);
  expect(await page.evaluate(() => localStorage.length)).toBe(0);
});

test("a code expires, and wrong codes are limited until there is a new link", async ({ rig }) => {
  const brief = await rig.link("--expires", "1s");
  const { code } = await rig.link();
  await until("the link to expire", () => Date.now() > Date.parse(brief.expires_at));
  expect(await pair(rig, brief.code)).toBe(403);
  for (const wrong of ["a", "b", "c", ""]) expect(await pair(rig, wrong)).toBe(403);
  expect(await pair(rig, code)).toBe(429);
  await rig.link();
  expect([await pair(rig, code), await pair(rig, code)]).toEqual([200, 403]);
  expect(await pair(rig, "a".repeat(2000))).toBe(400);

  const unused = await rig.link();
  expect(await rig.json("web", "devices", "revoke", "--all")).toHaveLength(1);
  expect(await pair(rig, unused.code)).toBe(403);
});

test("only listed hosts and origins are accepted, and no other page can frame this one", async ({
  rig,
  device,
  page,
}) => {
  const key = await keyOf(await device());
  const { url } = await rig.link("--url", "https://box.example");
  expect(url).toMatch(/^https:\/\/box\.example\/#pair=/);
  const own = `${rig.address}:8478`;
  for (const [host, origin, expected] of [
    [own, `http://${own}`, 200],
    ["localhost:9000", "http://localhost:9000", 200],
    ["box.example", "https://box.example", 200],
    [own, "https://box.example", 200],
    ["box.example", "http://box.example", 403],
    ["box.example", "https://box.example:8443", 403],
    [own, `http://${rig.address}:3000`, 403],
    [own, "null", 403],
    ["other.example", "http://other.example", 403],
  ]) {
    const headers = ["-H", `Host: ${host}`, "-H", `Origin: ${origin}`];
    expect(await status(rig, "/v1/overview", "--oauth2-bearer", key, ...headers), `${host} ${origin}`).toBe(
      expected,
    );
  }
  expect(await status(rig, "/", "-H", "Host: other.example")).toBe(403);
  expect(await status(rig, "/v1/overview", "--cookie", `key=${key}`)).toBe(401);
  expect(await status(rig, "/own/web/devices", "--oauth2-bearer", key, "-X", "POST")).toBe(404);
  expect((await rig.run(["web", "--url", "https://box.example/ackmux"])).stderr).toContain("under a path");

  const neighbour = createServer((_, reply) =>
    reply.setHeader("content-type", "text/html").end(`<iframe src="http://${own}/">`),
  );
  await once(neighbour.listen(3000, rig.address), "listening");
  const refusal = page.waitForEvent("console", (line) => line.text().includes("frame-ancestors"));
  await page.goto(`http://${rig.address}:3000/`);
  await refusal.finally(() => neighbour.close().closeAllConnections());
});

test("the browser refuses markup, inline script and other servers on this page", async ({ rig, page }) => {
  await page.goto((await rig.link()).page);
  const refused = await page.evaluate(async () => {
    const directives = [];
    addEventListener("securitypolicyviolation", (event) => directives.push(event.effectiveDirective));
    const attempts = [
      async () => document.body.insertAdjacentHTML("beforeend", "<b>markup</b>"),
      async () => Object.assign(document.createElement("script"), { text: "1" }),
      () => fetch(`http://${location.hostname}:3000/`),
      () => Object.assign(new Image(), { src: `http://${location.hostname}:3000/a.png` }).decode(),
    ];
    const results = await Promise.allSettled(attempts.map((attempt) => attempt()));
    while (directives.length < attempts.length) await new Promise(requestAnimationFrame);
    return [results.map((result) => result.status), [...new Set(directives)].sort()];
  });
  expect(refused).toEqual([
    Array(4).fill("rejected"),
    ["connect-src", "img-src", "require-trusted-types-for"],
  ]);
});

test("a read-only device sees everything and can change nothing", async ({ rig, device }) => {
  const agent = await rig.spawnStandIn("api", "--worktree", "api");
  await rig.sh("echo 'x = 1' > new.py", agent.folder);
  await agent.ask("Do you want to proceed?");
  const page = await device({ flags: ["--read-only"], session: agent });
  await expect(dialogCard(page)).toContainText("This device can only read");
  await expect(button(dialogCard(page), "Yes")).toBeDisabled();
  await expect(textBox(page).or(button(page, "Stop"))).toHaveCount(0);
  await open(page, `/sessions/${agent.id}/changes`);
  await expect(page.locator(".token-constant")).toHaveText("1");
  await expect(button(page, "Merge")).toHaveCount(0);

  const bearer = ["--oauth2-bearer", await keyOf(page)];
  expect(await status(rig, "/v1/messages", ...bearer, "--json", '{"target": "api", "text": "hi"}')).toBe(403);
  expect(await status(rig, "/v1/sessions/api/answer", ...bearer, "--json", '{"labels": ["Yes"]}')).toBe(403);
  expect(agent.answers()).toEqual([]);
});

test("the page shares the listener of [http], and `web stop` switches off only the page", async ({
  rig,
  device,
}) => {
  rig.settings(`[http]\nlisten = '${rig.address}:8478'`);
  await until("the listener", async () => (await rig.json("daemon", "start")).http);
  expect(await status(rig, "/")).toBe(401);
  expect((await rig.run(["web", "--listen", `${rig.address}:1`])).stderr).toContain("shares the listener");
  const page = await device();

  await rig.json("web", "stop");
  await expect(page.getByText("The web page is switched off")).toBeVisible();
  const token = readFileSync(join(rig.env.ACKMUX_HOME, "state/http-token"), "utf8").trim();
  expect([await status(rig, "/"), await status(rig, "/v1/sessions", "--oauth2-bearer", token)]).toEqual([
    401, 200,
  ]);
  await rig.link();
  await expect(page.getByText("The web page is switched off")).toBeHidden();
  await expect(page.getByText("Paired as")).toBeVisible();
});

test("the browser gets its own link, which is in no command line", async ({ rig, page }) => {
  const [script, record] = ["browser", "opened"].map((name) => join(rig.folder, name));
  writeFileSync(script, `#!/bin/sh\necho "$@" > ${record}.new && mv ${record}.new ${record}\n`, {
    mode: 0o755,
  });
  const running = rig.run(["web", "--listen", `${rig.address}:8478`], { env: { BROWSER: script } });
  await until("the browser to start", () => readdirSync(rig.folder).includes("opened"));
  const file = readFileSync(record, "utf8").trim();
  expect(await rig.sh(`stat -c %a ${file}`)).toBe("600");
  await page.goto(`file://${file}`);
  await expect(page.getByRole("heading", { name: "Sessions" })).toBeVisible();

  const { stdout } = await running;
  expect(await pair(rig, stdout.trim().slice(-19))).toBe(200);
  expect(readdirSync(rig.folder).filter((name) => name.endsWith(".html"))).toEqual([]);
});
