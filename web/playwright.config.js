import { defineConfig } from "@playwright/test";
import { BROWSER, DESK, PHONE } from "./tests/support/browser.js";

export default defineConfig({
  testDir: "tests",
  fullyParallel: true,
  forbidOnly: true,
  workers: 2,
  timeout: 240_000,
  expect: { timeout: 60_000 },
  reporter: "list",
  use: { launchOptions: BROWSER, screenshot: "only-on-failure", actionTimeout: 60_000 },
  // A test runs at the phone's size, unless its title has @desk. With @both it runs at both sizes.
  projects: [
    { name: "phone", use: PHONE, grepInvert: /@desk/ },
    { name: "desk", use: DESK, grep: /@desk|@both/ },
  ],
});
