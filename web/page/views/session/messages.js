// The messages that the conversation does not show: those still on this device, those that wait in the
// daemon's queue, and those that were lost.

import { element, updateChildren } from "../../lib/dom.js";
import { actionButton, announce, copyButton } from "../../lib/feedback.js";
import { capitalized, counted } from "../../lib/format.js";
import { ApiError, request } from "../../state/api.js";
import { outbox, outboxChanges, removeFromOutbox, takeBack, tryAgain, whyHeld } from "../../state/outbox.js";
import {
  detailsOf,
  findReachableSession,
  findSession,
  overview,
  overviewChanges,
} from "../../state/overview.js";
import { addToDraft } from "./draft.js";
import {
  dismissals,
  isDismissed,
  messageBubble,
  RECEIPT_STATES,
  receiptLine,
  statusWords,
} from "./receipt.js";

/** @typedef {import("../../state/outbox.js").OutboxMessage} OutboxMessage */
/** @typedef {import("../../lib/dom.js").Item} Item */

const PENDING = ["queued", "sending", "accepted"];
/** After this many tries the person can remove a message, because later messages wait behind it. */
const MANY_TRIES = 3;

/** @type {Map<string, string | null>} The whole text of long messages. Null while it is being fetched. */
const wholeTexts = new Map();

/**
 * Returns the message's text, or its start until the rest has been fetched.
 * @param {Message} message
 * @param {() => void} onFetched
 */
function textOf({ receipt: { id, bytes }, start }, onFetched) {
  const known = outbox.sent.get(id)?.text ?? wholeTexts.get(id);
  if (known || new Blob([start]).size >= bytes) return known ?? start;
  if (!wholeTexts.has(id)) {
    wholeTexts.set(id, null);
    /** @type {Promise<{text: string}>} */
    const fetched = request(`/messages/${id}/text`);
    fetched.then(({ text }) => wholeTexts.set(id, text)).then(onFetched, () => wholeTexts.delete(id));
  }
  return `${start}…`;
}

/**
 * @param {OutboxMessage} message
 * @returns {[words: string, tone: Tone, explanation: string]}
 */
function unsentStatus(message) {
  const problem = message.problem && capitalized(message.problem);
  if (message.state === "refused") return ["Not sent", "bad", problem ?? ""];
  const words = message.state === "waiting" ? "Not yet sent" : "Not yet confirmed";
  const held = whyHeld(message);
  if (held) return [words, "attention", `${held}, so it goes only if you say so`];
  if (overview.connection === "online") return [words, "neutral", problem ?? ""];
  return [words, "attention", "Kept on this device. It goes once, when the connection is back"];
}

/**
 * @param {OutboxMessage} message
 * @returns {Item}
 */
function unsentItem(message) {
  const [words, tone, explanation] = unsentStatus(message);
  const isHeld = message.state === "refused" || whyHeld(message) !== null;
  const canTakeBack = message.state !== "unconfirmed" && (isHeld || overview.connection !== "online");
  const hasSession = findReachableSession(message.session.id) !== undefined;
  const canEdit = canTakeBack && hasSession;
  const keepsFailing = message.tries >= MANY_TRIES && overview.connection === "online";
  const canStop = !canTakeBack && (isHeld || keepsFailing);
  const edit = () => takeBack(message, () => addToDraft(message.session.id, message.text, message.pictures));
  const draw = () =>
    messageBubble(
      message.text,
      element(
        "div",
        { class: "receipt" },
        statusWords(words, tone),
        explanation && element("span", {}, explanation),
        message.pictures.length > 0 &&
          element("span", {}, `with ${counted(message.pictures.length, "picture")}`),
        isHeld && hasSession && actionButton("Send now", () => tryAgain(message), "link"),
        canEdit && actionButton("Edit", edit, "link"),
        !hasSession && copyButton(message.text, "link"),
        canTakeBack && actionButton("Delete", () => takeBack(message), "link"),
        canStop && actionButton("Stop trying", () => removeFromOutbox(message), "link"),
      ),
    );
  return { key: message.id, version: [words, explanation, canTakeBack, hasSession, canStop], draw };
}

/**
 * The daemon's recent messages, and those that it has confirmed to this tab since its last overview.
 * @param {number} sessionId
 * @returns {Message[]}
 */
function storedMessages(sessionId) {
  const listed = detailsOf(sessionId)?.messages ?? [];
  const newest = Date.parse(listed.at(-1)?.receipt.created_at ?? "") || 0;
  const isNewer = (/** @type {Receipt} */ receipt) =>
    Date.parse(receipt.created_at) >= newest && !listed.some((message) => message.receipt.id === receipt.id);
  const confirmed = [...outbox.sent.values()].filter(({ receipt }) => receipt.session_id === sessionId);
  const unlisted = detailsOf(sessionId) ? confirmed.filter(({ receipt }) => isNewer(receipt)) : [];
  return [
    ...listed,
    ...unlisted.map(({ text, receipt }) => ({
      receipt,
      start: text,
      entry: null,
      next_step: null,
      why: null,
    })),
  ];
}

/**
 * @param {AbortSignal} signal
 * @param {number} sessionId
 * @param {import("./history.js").ConversationHistory} [history] The entries that are shown above.
 */
export function messagesOutsideConversation(signal, sessionId, history) {
  const list = element("div", { class: "entries outside" });
  /** @type {Map<string, Receipt["state"] | "unsent">} The messages that this view has seen on their way. */
  const followed = new Map();
  let conversation = history?.conversation;

  function update() {
    if (history?.conversation !== conversation) {
      // A message that was delivered into an earlier conversation does not belong below this one.
      if (conversation) for (const [id, state] of followed) if (state === "delivered") followed.delete(id);
      conversation = history?.conversation;
    }
    const stored = storedMessages(sessionId);
    const shownAbove = new Set(history?.entries?.flatMap((entry) => [entry.id, entry.receipt?.id]));
    const noticed = new Set(findSession(sessionId)?.notices.map((notice) => notice.message));
    const resent = new Set(stored.map(({ receipt }) => receipt.key?.replace(/^resend-/, "")));
    const hasNoTranscript = history?.error instanceof ApiError && !history.entries;
    /** @param {Message} message */
    const isShown = ({ receipt: { id, state }, entry }) => {
      if (shownAbove.has(id) || (entry && shownAbove.has(entry)) || isDismissed(id)) return false;
      if (hasNoTranscript && state === "delivered") return true;
      if (PENDING.includes(state) || (noticed.has(id) && state !== "delivered")) return true;
      return followed.has(id) && !resent.has(id);
    };
    for (const { receipt } of stored) {
      const { id, state } = receipt;
      if (followed.has(id) && followed.get(id) !== state) announce(`Message: ${RECEIPT_STATES[state][0]}`);
      if (followed.has(id) || PENDING.includes(state)) followed.set(id, state);
    }
    const isStored = (/** @type {string} */ id) =>
      shownAbove.has(id) || stored.some(({ receipt }) => receipt.id === id);
    const unsent = outbox.unsent.filter(({ id, session }) => session.id === sessionId && !isStored(id));
    for (const { id } of unsent) followed.set(id, "unsent");

    /** @type {(message: Message) => Item} */
    const storedItem = (message) => {
      const text = textOf(message, update);
      const draw = () => messageBubble(text, receiptLine(message, sessionId));
      return { key: message.receipt.id, version: [message, text.length], draw };
    };
    updateChildren(list, [...stored.filter(isShown).map(storedItem), ...unsent.map(unsentItem)]);
  }
  for (const changes of [overviewChanges, outboxChanges, dismissals, history?.changes])
    changes?.follow(signal, update);
  return list;
}
