// The card for an agent's dialog.

import { join } from "node:path";
import { button, dialogCard, expect, expectAccessible, test } from "./support/fixtures.js";
import { until } from "./support/rig.js";

/** Has the agent ask about a call. The card must have all of `whole`, and the agent's own dialog must not. */
async function expectWholeCall(rig, page, directive, whole) {
  rig.react("do it", directive);
  await rig.json("send", "api", "do it");
  const dialog = await until("the dialog", async () => (await rig.json("explain", "api")).dialog);
  const withoutSpaces = (text) => text.replaceAll(/[\s\d]/g, "");
  expect(withoutSpaces(dialog.detail)).not.toContain(withoutSpaces(whole));
  await expect.poll(() => dialogCard(page).innerText()).toContain(whole);
  await dialogCard(page)
    .getByRole("button", { name: /^(No|Reject)/ })
    .click();
  await expect(dialogCard(page)).toHaveCount(0);
  expect(await rig.sh("git status --porcelain")).toBe("");
}

for (const agent of ["claude", "codex", "opencode"]) {
  test.describe(agent, () => {
    test.use({ agent });
    test("the card has the whole of a command that is too long for the screen", async ({ rig, device }) => {
      const page = await device({ session: await rig.spawn("api") });
      const command = `touch a; ${Array.from({ length: 900 }, (_, word) => `echo w${word}`).join("; ")}`;
      await expectWholeCall(rig, page, `<<run ${command}>>`, command);
    });
  });
}

test("the card has the whole of an edit that is too long for the screen", async ({ rig, device }) => {
  const session = await rig.spawn("api");
  const content = Array.from({ length: 90 }, (_, line) => `    step_number(${line})`).join("\n");
  const input = JSON.stringify({ file_path: join(session.folder, "new.py"), content });
  await expectWholeCall(rig, await device({ session }), `<<tool Write ${input}>>`, content);
});

test("a question takes ticks or a person's own words @both", async ({ rig, device }) => {
  const page = await device({ session: await rig.spawn("api") });
  const ask = (multiSelect) => {
    const options = ["Ham", "Egg", "Leek"].map((label) => ({ label, description: `With ${label}` }));
    const input = { questions: [{ question: "Which toppings?", header: "Pie", multiSelect, options }] };
    return rig.json("send", "api", `<<tool AskUserQuestion ${JSON.stringify(input)}>>`);
  };
  const lastResult = () => rig.modelRequests().at(-1).tool_result ?? "";
  const card = dialogCard(page);

  await ask(true);
  await button(card, "Confirm").click();
  await expect(page.getByRole("alert")).toContainText("at least one option");
  await button(page, "Close").click();
  await card.getByLabel(/^Ham/).check();
  await card.getByLabel(/^Leek/).check();
  await expectAccessible(page);
  await button(card, "Confirm").click();
  await expect.poll(lastResult).toContain("Ham, Leek");

  await ask(false);
  await card.getByLabel("Your own answer").fill("only cheese");
  await button(card, "Answer").click();
  await expect.poll(lastResult).toContain("only cheese");
});

test("a press answers only its own dialog, even if the next one asks the same", async ({ rig, device }) => {
  const agent = await rig.spawnStandIn("api");
  const page = await device({ session: agent });
  await agent.ask("Do you want to proceed?");
  const pause = rig.pauseAt("before_answer");
  await button(dialogCard(page), "Yes").click();
  await pause.reached();
  await expect(dialogCard(page)).toContainText("Sending your answer");

  await rig.json("answer", "api", "No");
  await agent.ask("Do you want to proceed?");
  await rig.json("wait", "api", "--until", "blocked");
  pause.resume();
  await expect(page.getByRole("alert")).toContainText(/did not take your answer.*another dialog is open/);
  await expect(button(dialogCard(page), "Yes")).toBeEnabled();
  expect(agent.answers()).toEqual(["No"]);
});

test("a new card's buttons are disabled at first", async ({ rig, device }) => {
  const agent = await rig.spawnStandIn("api");
  const page = await device({ session: agent });
  await expect(page.getByText("Nothing has been said yet")).toBeVisible();
  await page.evaluate(() => {
    const pressYes = () => document.querySelector(".dialog-card .option")?.click();
    new MutationObserver(pressYes).observe(document.querySelector(".dialog-holder"), { childList: true });
  });
  await agent.ask("May I?");
  await button(dialogCard(page), "No").click();
  await expect.poll(agent.answers).toEqual(["No"]);
});
