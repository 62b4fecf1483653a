// A real ntfy server on loopback.

import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { CHECKOUT, ownAddress, until } from "./rig.js";

const PROGRAM = join(CHECKOUT, ".tools/ntfy");
export const TOPIC = "a-topic-that-is-secret";

export class Ntfy {
  /** Nobody may publish without the token that `addUser` returns, if `isPrivate` is set. */
  constructor(folder, { isPrivate = false } = {}) {
    const address = `${ownAddress()}:8090`;
    this.url = `http://${address}`;
    this.settingsFile = join(folder, "ntfy.yml");
    const settings = { "listen-http": address, "cache-file": join(folder, "ntfy-cache.db") };
    const access = { "auth-file": join(folder, "ntfy-users.db"), "auth-default-access": "read-only" };
    writeFileSync(this.settingsFile, JSON.stringify({ ...settings, ...(isPrivate && access) }));
  }

  async start() {
    this.server = spawn(PROGRAM, ["serve", "--config", this.settingsFile], { env: {}, stdio: "ignore" });
    await until("ntfy", () => fetch(`${this.url}/v1/health`).catch(() => null));
  }

  async stop() {
    if (this.server?.kill()) await once(this.server, "exit");
  }

  addUser() {
    const options = {
      env: { NTFY_CONFIG_FILE: this.settingsFile, NTFY_PASSWORD: "unused" },
      encoding: "utf8",
    };
    execFileSync("sh", ["-c", '"$0" user add --role=admin owner 2>&1', PROGRAM], options);
    return execFileSync("sh", ["-c", '"$0" token add owner 2>&1', PROGRAM], options).match(/tk_\w+/)[0];
  }

  /** All pushes so far, oldest first. */
  async pushes() {
    const text = await (await fetch(`${this.url}/${TOPIC}/json?poll=1`)).text();
    return text
      .split("\n")
      .filter(Boolean)
      .map((line) => JSON.parse(line));
  }
}
