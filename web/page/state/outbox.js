// Messages that the daemon has not confirmed yet.
//
// A message is stored on the device before its first request, and is deleted only when the daemon has
// answered with a receipt. It has its id from the start, and the daemon stores one message for each id.
// So a retry, a reload or a second tab cannot send it twice.

import { load, save, transaction } from "../lib/storage.js";
import { Changes, pauseBeforeRetry } from "../lib/waiting.js";
import { ApiError, randomId, request, withQuery } from "./api.js";
import { pairedDevice } from "./device.js";
import { findSession, overview, overviewChanges } from "./overview.js";

/**
 * - `waiting`: no request has been made, so the message can still be taken back.
 * - `unconfirmed`: a request has had no answer. The daemon may have the message.
 * - `refused`: the daemon has said that it has not stored the message, or the person is taking it back.
 * @typedef {"waiting" | "unconfirmed" | "refused"} OutboxState
 *
 * @typedef {object} OutboxMessage
 * @property {number} position The message's key in the table, which keeps the order of writing.
 * @property {string} id
 * @property {SessionAddress} session
 * @property {string} text
 * @property {Picture[]} pictures
 * @property {boolean} isCommand The text is one of the agent's own commands.
 * @property {number} askedAt When the person last asked for it to be sent.
 * @property {string | undefined} deviceId The pairing under which the person asked.
 * @property {OutboxState} state
 * @property {number} tries How many requests have been made since the daemon last refused it.
 * @property {string} [problem] The daemon's latest error.
 *
 * @typedef {{name: string, type: string, bytes: ArrayBuffer}} Picture
 */

const MAX_AGE = 24 * 3600 * 1000;
/** After an error of these kinds, the message may be stored, or a retry may succeed. */
const RETRYABLE_ERRORS = ["store", "daemon", "timeout", "unconfirmed"];

/** A reload cuts off a transaction, so a new message is also kept in localStorage until it is committed. */
const BACKUP_PREFIX = "outbox ";

export const outboxChanges = new Changes();
export const outbox = {
  /** @type {OutboxMessage[]} */
  unsent: [],
  /** @type {Map<string, {text: string, receipt: Receipt}>} What this tab has sent, with the first receipt. */
  sent: new Map(),
};

const otherTabs = new BroadcastChannel("outbox");
let isSending = false;

/**
 * Says why a message goes only if the person asks again. It may no longer be what they want.
 * @param {OutboxMessage} message
 */
export function whyHeld({ askedAt, deviceId }) {
  if (deviceId !== pairedDevice()?.device.id) return "It was written before this device was unpaired";
  return Date.now() - askedAt > MAX_AGE ? "It is over a day old" : null;
}

async function readOutbox() {
  outbox.unsent = await transaction("outbox", (rows) => rows.getAll());
  outboxChanges.announce();
}

async function noteChange() {
  otherTabs.postMessage(null);
  await readOutbox();
}

/**
 * Changes a stored message in one transaction, so that two tabs cannot both act on one state.
 * @param {OutboxMessage} message
 * @param {(stored: OutboxMessage) => OutboxMessage | null} change Returns null to delete the message.
 * @returns {Promise<OutboxMessage | undefined>} The message as it was before, unless it was gone.
 */
async function changeStored({ position }, change) {
  const before = await transaction("outbox", (rows) => {
    const read = rows.get(position);
    read.onsuccess = () => {
      const after = read.result && change(read.result);
      if (after) rows.put(after);
      else rows.delete(position);
    };
    return read;
  });
  await noteChange();
  return before;
}

/**
 * A message without pictures is safe on the device as soon as this returns, and any other once the
 * result resolves.
 * @param {SessionAddress} session
 * @param {string} text
 * @param {Picture[]} [pictures]
 * @param {boolean} [isCommand]
 */
export async function addToOutbox(
  { id, shown_name, target, socket },
  text,
  pictures = [],
  isCommand = false,
) {
  const session = { id, shown_name, target, socket };
  /** @type {Omit<OutboxMessage, "position">} */
  const message = {
    id: randomId(),
    session,
    text,
    pictures,
    isCommand,
    askedAt: Date.now(),
    deviceId: pairedDevice()?.device.id,
    state: "waiting",
    tries: 0,
  };
  const key = `${BACKUP_PREFIX}${message.id}`;
  if (pictures.length === 0) save(key, message);
  await transaction("outbox", (rows) => rows.add(message)).finally(() => save(key, null));
  noteChange().then(sendAll);
}

/** Adds the messages whose transaction a reload has cut off. */
async function restoreBackups() {
  for (const key of Object.keys(localStorage).filter((key) => key.startsWith(BACKUP_PREFIX))) {
    /** @type {OutboxMessage | null} */
    const message = load(key);
    await transaction("outbox", (rows) => {
      const stored = rows.getAll();
      stored.onsuccess = () =>
        message && !stored.result.some(({ id }) => id === message.id) && rows.add(message);
      return stored;
    });
    save(key, null);
  }
}

/**
 * Deletes a message that the daemon certainly does not have.
 * @param {OutboxMessage} message
 * @param {() => Promise<void>} [keep] Saves the message elsewhere. If that fails, the message stays.
 */
export async function takeBack(message, keep) {
  const before = await changeStored(message, (stored) =>
    stored.state === "unconfirmed" ? stored : { ...stored, state: "refused" },
  );
  if (!before || before.state === "unconfirmed") throw new Error("the message is on its way already");
  await keep?.();
  await removeFromOutbox(message);
}

/**
 * Deletes a message whatever its state. If the daemon has it, it is still delivered.
 * @param {OutboxMessage} message
 */
export async function removeFromOutbox(message) {
  await changeStored(message, () => null);
  sendAll();
}

/** @param {OutboxMessage} message */
export async function tryAgain(message) {
  await changeStored(message, (stored) => {
    const state = stored.state === "refused" ? "waiting" : stored.state;
    return { ...stored, state, askedAt: Date.now(), deviceId: pairedDevice()?.device.id, problem: undefined };
  });
  sendAll();
}

/**
 * @param {Picture} picture
 * @returns {Promise<{name: string, content: string}>}
 */
function asAttachment({ name, bytes }) {
  return new Promise((resolve, reject) => {
    const reader = new FileReader();
    reader.onload = () => resolve({ name, content: String(reader.result).split(",")[1] ?? "" });
    reader.onerror = () => reject(reader.error);
    reader.readAsDataURL(new Blob([bytes]));
  });
}

/**
 * Returns whether the daemon has given a final answer.
 * @param {OutboxMessage} message
 */
async function send(message) {
  const before = await changeStored(message, (stored) =>
    stored.state === "refused" ? stored : { ...stored, state: "unconfirmed", tries: stored.tries + 1 },
  );
  // Another tab may have sent it or taken it back.
  if (!before || before.state === "refused") return true;
  // The session may have been renamed. `session_id` keeps the message from another that has its name.
  const { id: session_id, target, socket } = findSession(message.session.id) ?? message.session;
  const { id, text } = message;
  const files = await Promise.all(message.pictures.map(asAttachment));
  try {
    const body = { id, session_id, target, text, files, command: message.isCommand };
    outbox.sent.set(id, { text, receipt: await request(withQuery("/messages", { socket }), { body }) });
    await changeStored(message, () => null);
    return true;
  } catch (error) {
    if (!(error instanceof ApiError)) return false;
    const problem = error.message;
    // A request that fails on its key, its headers or its upload says nothing about an earlier request.
    const coversEarlierTries = ![401, 403, 408, 413].includes(error.status);
    /** @param {OutboxMessage} stored */
    const provesNotStored = ({ tries }) =>
      !RETRYABLE_ERRORS.includes(error.kind) && (coversEarlierTries || tries === 1);
    const stored = await changeStored(message, (stored) =>
      provesNotStored(stored) ? { ...stored, state: "refused", tries: 0, problem } : { ...stored, problem },
    );
    return !stored || provesNotStored(stored);
  }
}

/** The first message of each session that can go now. A session's messages go in the order written. */
function nextMessages() {
  const due = outbox.unsent.filter((message) => message.state !== "refused" && !whyHeld(message));
  return due.filter((message) => message === due.find((first) => first.session.id === message.session.id));
}

async function sendAll() {
  if (isSending) return;
  isSending = true;
  try {
    let failures = 0;
    while (overview.connection === "online" && nextMessages().length > 0) {
      const answered = await Promise.all(nextMessages().map(send));
      if (answered.includes(true)) failures = 0;
      else await pauseBeforeRetry(++failures);
    }
  } finally {
    isSending = false;
  }
}

/** @param {AbortSignal} signal */
export async function runOutbox(signal) {
  // Another tab sends its own messages. This one takes over at its next change of the overview.
  otherTabs.addEventListener("message", readOutbox, { signal });
  await restoreBackups();
  await readOutbox();
  if (!signal.aborted) overviewChanges.follow(signal, sendAll);
}
