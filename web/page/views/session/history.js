// The part of a session's conversation that the page has loaded.
//
// New entries are asked for with the cursor of the last reply, so a lost reply is simply asked for
// again. An entry whose id is known already is dropped.

import { Changes, repeat } from "../../lib/waiting.js";
import { HOLD_SECONDS, request, sessionPath } from "../../state/api.js";

/** @typedef {LogEntry & {markdown?: MarkdownNode[]}} Entry */

const FIRST_ENTRIES = 50;

export class ConversationHistory {
  changes = new Changes();
  /** @type {Entry[] | null} Oldest first. Null until the first page has come. */
  entries = null;
  /** @type {unknown} The error of the latest request. */
  error = null;
  /** @type {string | null} The agent's name for the conversation. */
  conversation = null;
  /** @type {string | null} The cursor for older entries, if there are any. */
  earlier = null;
  /** @type {string | null} */
  #next = null;
  /** @type {Set<string>} */
  #ids = new Set();
  #signal;
  #session;
  #chosen;

  /**
   * @param {AbortSignal} signal
   * @param {() => SessionAddress} session
   * @param {string | null} chosen A conversation's name. Null follows whichever is the current one.
   */
  constructor(signal, session, chosen) {
    this.#signal = signal;
    this.#session = session;
    this.#chosen = chosen;
    /** Gives up the waiting request, and makes a new one. */
    this.askAgain = repeat(
      signal,
      (stepSignal) => this.#awaitEntries(stepSignal),
      (error) => this.#announce(error),
    );
  }

  /** @param {number} count */
  async loadEarlier(count) {
    const before = this.earlier;
    const page = before && (await this.#read({ before, last: count }, this.#signal));
    if (!page || page.conversation !== this.conversation || before !== this.earlier) return;
    this.entries = [...this.#newEntries(page), ...(this.entries ?? [])];
    this.earlier = page.earlier;
    this.#announce(null);
  }

  /** @param {AbortSignal} signal */
  async #awaitEntries(signal) {
    const after = this.#next;
    // After an error, a quick reply shows that the error is over.
    const wait = this.error ? 0 : HOLD_SECONDS;
    const page = await this.#read(after === null ? { last: FIRST_ENTRIES } : { after, wait }, signal);
    if (after === null) {
      this.#ids.clear();
      this.entries = [];
      this.earlier = page.earlier;
    } else if (page.conversation !== this.conversation && page.conversation !== null) {
      // The agent is in another conversation now, as after /clear. Start again from its end.
      this.#next = null;
      return;
    }
    if (page.conversation !== null || after === null) {
      this.conversation = page.conversation;
      this.#next = page.next;
    }
    this.entries = [...(this.entries ?? []), ...this.#newEntries(page)];
    this.#announce(null);
  }

  /**
   * @param {import("../../state/api.js").Query} range
   * @param {AbortSignal} signal
   * @returns {Promise<LogPage>}
   */
  #read(range, signal) {
    const path = sessionPath(this.#session(), "log/styled", { ...range, conversation: this.#chosen });
    return request(path, { signal });
  }

  /** @param {LogPage} page */
  #newEntries(page) {
    const entries = page.entries.filter(({ id }) => !this.#ids.has(id) && this.#ids.add(id));
    return entries.map((entry) => ({ ...entry, markdown: page.markdown[entry.id] }));
  }

  /** @param {unknown} error */
  #announce(error) {
    this.error = error;
    this.changes.announce();
  }
}
