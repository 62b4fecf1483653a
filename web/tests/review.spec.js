// The diff, comments on its lines, the merge and the pull request.

import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { button, expect, expectAccessible, message, test } from "./support/fixtures.js";

const lineButton = (page, path, name) =>
  page
    .locator(".diff-file", { hasText: path })
    .getByRole("button", { name: `Comment on ${name}`, exact: true });

test("comments go to the agent as one message, and the merge is followed to its end @both", async ({
  rig,
  device,
}) => {
  const session = await rig.spawn("api", "--worktree", "api");
  await rig.sh(
    `sed -i 's/^5$/five/' a.txt; git mv b.txt moved.txt; echo 10 >> moved.txt; printf '\\0' > data.bin
     printf 'def f():\\r\\n    return 1' > 'new file.py'; git add -A; git commit -qm 'The work'`,
    session.folder,
  );
  const page = await device({ session, tab: "changes" });
  await expect(page.locator(".diff-file > summary code")).toHaveText([
    "a.txt",
    "data.bin",
    "b.txt → moved.txt",
    "new file.py",
  ]);
  await lineButton(page, "a.txt", "deleted line 5").click();
  await page.keyboard.type("Why was this removed?");
  await page.keyboard.press("Escape");
  await page.keyboard.press("ArrowDown");
  await expect(lineButton(page, "a.txt", "added line 5")).toBeFocused();
  await page.getByText("new file.py").scrollIntoViewIfNeeded();
  await lineButton(page, "new file.py", "added line 1").click();
  await page.keyboard.type("Give it a name.");
  await expect(page.locator(".token-keyword")).toHaveText(["def", "return"]);
  await expect(
    page.locator(".diff-file", { hasText: "moved.txt" }).locator(".diff-line.added code"),
  ).toHaveText(["10"]);
  await expectAccessible(page);

  await rig.sh("sed -i '1i import os' 'new file.py'; git commit -qa --amend --no-edit", session.folder);
  await page.reload();
  await page.getByText("new file.py").scrollIntoViewIfNeeded();
  await expect(page.getByLabel("Comment on new file.py:2")).toHaveValue("Give it a name.");
  await expect(page.getByLabel("Comment on a.txt:5")).toHaveValue("Why was this removed?");
  await button(page, "Send 2 comments").click();
  await page.getByLabel("Anything else").fill("Nearly there.");
  await expectAccessible(page);
  await button(page, "Send as one message").click();
  await expect(message(page, "Nearly there")).toContainText("Delivered");
  await expect
    .poll(() => rig.prompts())
    .toEqual([
      expect.stringContaining(
        "Nearly there.\n\na.txt:5 (deleted line)\n> 5\nWhy was this removed?\n\nnew file.py:2\n> def f():\nGive it a name.",
      ),
    ]);

  await page.getByRole("link", { name: "Changes" }).click();
  await expect(page.getByRole("button", { name: /^Send \d/ })).toHaveCount(0);
  const merge = async (check) => {
    await button(page, "Merge").click();
    await page.getByLabel(/^Check/).fill(check);
    await button(page.getByRole("dialog"), "Merge").click();
  };
  const gate = join(rig.folder, "gate");
  await merge(`until test -e ${gate}; do sleep 0.1; done`);
  await expect(page.getByText("Checking the merge into main")).toBeVisible();
  await expectAccessible(page);
  await button(page, "Cancel the merge").click();
  await expect(page.getByText("The merge was cancelled")).toBeVisible();
  expect(await rig.sh("git log --format=%s")).toBe("first");
  await merge("test -e moved.txt");
  await expect(page.getByText("This session is gone")).toBeVisible();
  await expect(page.getByText(/^Merged into main as \w+, and the check passed/)).toBeVisible();
  expect(await rig.sh("git log --format=%s")).toBe("The work\nfirst");
});

test("a long diff is drawn as it is scrolled to, and says when it is out of date @desk", async ({
  rig,
  device,
}) => {
  const session = await rig.spawnStandIn("api", "--worktree", "api");
  await rig.sh("seq 3000 > long.txt; for n in $(seq 10 59); do echo $n > more$n.txt; done", session.folder);
  const page = await device({ session, tab: "changes" });
  await expect(lineButton(page, "long.txt", "added line 1")).toBeVisible();
  expect(await page.locator(".diff-line").count()).toBeLessThan(400);
  const panel = page.getByRole("region", { name: "Changes" });
  await panel.evaluate((node) => node.scrollTo(0, 22 * 2000));
  await expect(lineButton(page, "long.txt", "added line 2000")).toBeAttached();
  await expect(async () => {
    await panel.evaluate((node) => node.scrollTo(0, node.scrollHeight));
    expect(await lineButton(page, "more59.txt", "added line 1").count()).toBe(1);
  }).toPass({ intervals: [100] });

  await rig.sh("rm more*.txt", session.folder);
  await rig.json("send", "api", "go on", "--reply");
  await button(page, "Refresh").click();
  await expect(page.locator(".diff-file")).toHaveCount(1);
});

test("a pull request is opened, and its link stays", async ({ rig, device }) => {
  const url = "https://github.example/octo/shop/pull/7";
  const gh = `#!/bin/sh\ncase "$2" in create) echo "$@" > ${rig.folder}/gh-call; echo ${url} ;; *) echo 'no pull requests found' >&2; exit 1 ;; esac\n`;
  writeFileSync(join(rig.folder, "bin/gh"), gh, { mode: 0o755 });
  await rig.sh(
    "git clone -q --bare . ../remote.git; git remote add origin $HOME/remote.git; git fetch -q origin",
  );
  const session = await rig.spawnStandIn("api", "--worktree", "api");
  await rig.sh("echo new > a.txt; git commit -qam 'The work'", session.folder);
  const page = await device({ session, tab: "changes" });
  await button(page, "Pull request").click();
  await page.getByLabel("Title").fill("A better title");
  await button(page, "Push and open").click();
  await expect(page.getByRole("link", { name: url })).toBeVisible();
  expect(await rig.sh("git -C ../remote.git log -1 --format=%s api; cat ../gh-call")).toMatch(
    /^The work\n.*A better title/,
  );
  await page.reload();
  await expect(page.getByRole("link", { name: url })).toBeVisible();
});
