// A private tmux server, daemon and repository, with a real agent that runs offline. The program
// `web-rig` in testbed/ sets them up, and this class drives them through the command line.

import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { appendFileSync, existsSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { createConnection } from "node:net";
import { join } from "node:path";
import { createInterface } from "node:readline";
import { setTimeout as sleep } from "node:timers/promises";
import { fileURLToPath } from "node:url";

export const CHECKOUT = fileURLToPath(new URL("../../..", import.meta.url));
const BUILD =
  process.env.TESTBED_BUILD ?? join(process.env.CARGO_TARGET_DIR ?? join(CHECKOUT, "target"), "debug");

/** Waits until `check` gives something, and fails if it never does. */
export async function until(what, check) {
  for (const deadline = Date.now() + 60_000; Date.now() < deadline; await sleep(25)) {
    const found = await check();
    if (found) return found;
  }
  throw new Error(`gave up waiting for ${what}`);
}

/** A loopback address of its own, so that no other test takes a port while its server is down. */
export function ownAddress() {
  const part = () => 1 + Math.floor(Math.random() * 254);
  return `127.${part()}.${part()}.${part()}`;
}

export function jsonLines(file) {
  const text = existsSync(file) ? readFileSync(file, "utf8") : "";
  return text
    .split("\n")
    .slice(0, -1)
    .map((line) => JSON.parse(line));
}

export class Rig {
  static async start(...words) {
    const program = spawn(join(BUILD, "web-rig"), words, { stdio: ["pipe", "pipe", "inherit"] });
    const failed = once(program, "exit").then(() => Promise.reject(new Error("web-rig has exited")));
    const [line] = await Promise.race([once(createInterface(program.stdout), "line"), failed]);
    const places = JSON.parse(line);
    const otherHost = places.otherHost && Object.assign(new Rig(), places.otherHost);
    return Object.assign(new Rig(), places, { program, address: ownAddress(), otherHost });
  }

  async close() {
    this.program.stdin.end();
    await once(this.program, "exit");
  }

  /** Runs a program in the rig's environment, and returns its exit code and output. */
  exec(program, words, { cwd = this.repository, env = {} } = {}) {
    return new Promise((resolve) => {
      const options = { cwd, env: { ...this.env, ...env }, maxBuffer: 1 << 26 };
      const done = (error, stdout, stderr) => resolve({ code: error?.code ?? 0, stdout, stderr });
      execFile(program, words, options, done).stdin.end();
    });
  }

  async succeed(program, words, options) {
    const result = await this.exec(program, words, options);
    if (result.code !== 0) throw new Error(`${words.join(" ")}: ${JSON.stringify(result)}`);
    return result.stdout.trimEnd();
  }

  sh(line, cwd) {
    return this.succeed("sh", ["-ec", line], { cwd });
  }

  tmux(...words) {
    return this.succeed("tmux", ["-S", this.socket, ...words]);
  }

  run(words, options) {
    return this.exec("ackmux", ["-S", this.socket, ...words], options);
  }

  /** Runs ackmux with --json. The command must succeed. */
  async json(...words) {
    return JSON.parse(await this.succeed("ackmux", ["-S", this.socket, "--json", ...words]));
  }

  async events(kind) {
    const { stdout } = await this.run(["--json", "events", "--after", "0", "--kind", kind]);
    return stdout
      .split("\n")
      .slice(0, -1)
      .map((line) => JSON.parse(line));
  }

  settings(lines) {
    appendFileSync(join(this.env.ACKMUX_HOME, "config.toml"), `${lines}\n`);
  }

  /** Runs `ackmux web`, and returns the link. */
  link(...flags) {
    return this.json("web", "--listen", `${this.address}:8478`, ...flags);
  }

  /** Starts the real agent. */
  spawn(name, ...flags) {
    return this.json("spawn", name, "--agent", this.agent, "--trust", ...flags);
  }

  /** Starts the stand-in agent, for a test that needs a fault or only a session to look at. */
  async spawnStandIn(name, ...flags) {
    const session = await this.json("spawn", name, "--agent", "stand-in", ...flags);
    const home = join(this.folder, `s-${name}`);
    const log = (kind) => jsonLines(join(home, "truth.jsonl")).flatMap((truth) => truth[kind] ?? []);
    const fault = async (fault) => {
      const connection = createConnection(join(home, "faults")).resume();
      await once(connection.end(JSON.stringify(fault)), "close");
    };
    const ask = (question, options = ["Yes", "No"]) =>
      fault({ Dialog: ["Now", { List: { question, options } }] });
    return { ...session, home, fault, ask, prompts: () => log("Prompt"), answers: () => log("Answered") };
  }

  /** The requests that the real agent has made to its model. */
  modelRequests() {
    return jsonLines(join(this.model, "requests.jsonl")).filter((request) => request.turn);
  }

  /** What the model has been told, in order. */
  prompts() {
    return this.modelRequests().flatMap((request) => request.prompts.at(-1)?.trimEnd() ?? []);
  }

  /** Has the model follow these directives for each prompt that holds `words`. */
  react(words, directives) {
    appendFileSync(join(this.model, "reactions"), `${words}\t${directives}\n`);
  }

  /** Has the model answer with `text` to each prompt that holds `words`. */
  answerWith(words, text) {
    const name = `answer-${Math.random()}`;
    writeFileSync(join(this.model, name), text);
    this.react(words, `<<read ${name}>>`);
  }

  /** Lets the model go on after `<<hold NAME>>`. */
  release(name) {
    writeFileSync(join(this.model, name), "");
  }

  /** Makes the daemon kill itself at a named point. The result resolves when it has. */
  killAt(point) {
    const file = join(this.env.ACKMUX_TEST_HOOKS, `${point}.kill`);
    writeFileSync(file, "");
    return () => until(`the daemon to die at ${point}`, () => !existsSync(file));
  }

  /** Makes the daemon stop at a named point, until `resume` is called. */
  pauseAt(point) {
    const file = join(this.env.ACKMUX_TEST_HOOKS, point);
    writeFileSync(`${file}.pause`, "");
    return {
      reached: () => until(`the daemon to reach ${point}`, () => existsSync(`${file}.paused`)),
      resume: () => rmSync(`${file}.paused`),
    };
  }
}
