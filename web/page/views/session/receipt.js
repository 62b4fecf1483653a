// Draws a message with its receipt. The daemon's `next_step` decides which actions are offered.

import { element } from "../../lib/dom.js";
import { actionButton, showError } from "../../lib/feedback.js";
import { capitalized, clockTime } from "../../lib/format.js";
import { icon } from "../../lib/icons.js";
import { Changes } from "../../lib/waiting.js";
import { postOnce } from "../../state/api.js";
import { mayWrite } from "../../state/device.js";

/** @type {Record<Receipt["state"], [words: string, tone: Tone]>} */
export const RECEIPT_STATES = {
  queued: ["Queued", "neutral"],
  sending: ["Sending", "busy"],
  accepted: ["Accepted", "busy"],
  delivered: ["Delivered", "good"],
  failed: ["Not delivered", "bad"],
  unknown: ["May not have arrived", "attention"],
  cancelled: ["Cancelled", "neutral"],
};

/** @type {Record<Tone, import("../../lib/icons.js").IconName>} */
const ICONS = { neutral: "clock", busy: "clock", good: "check", attention: "alert", bad: "alert" };

const ARRIVALS = {
  picture: "arrived as a picture",
  path: "arrived as its path, and not as a picture",
  missing: "did not arrive",
  unknown: "may not have arrived",
};

/** A longer message shows only its start until the person asks for the rest. */
const LONG_TEXT = 1200;

/** @type {Set<string>} The messages that the person has dismissed in this tab. */
const dismissed = new Set();
export const dismissals = new Changes();

/** @param {string} id */
export function isDismissed(id) {
  return dismissed.has(id);
}

/**
 * @param {string} text
 * @param {Child[]} below
 */
export function messageBubble(text, ...below) {
  const bubble = element("div", { class: "bubble" }, text.slice(0, LONG_TEXT));
  if (text.length > LONG_TEXT)
    bubble.append(
      "… ",
      actionButton("Show all", () => bubble.replaceChildren(text), "link"),
    );
  return element("article", { class: "message", "aria-label": "Prompt" }, text && bubble, below);
}

/**
 * @param {string} words
 * @param {Tone} tone
 */
export function statusWords(words, tone) {
  return element("strong", { class: tone }, icon(ICONS[tone]), words);
}

/** @param {string} id */
export async function cancelMessage(id) {
  /** @type {Receipt} */
  const { state } = await postOnce(`/messages/${id}/cancel`);
  if (state !== "cancelled")
    showError(`It is too late to cancel. The message's state is: ${RECEIPT_STATES[state][0]}.`);
}

/**
 * @param {Pick<Message, "receipt" | "next_step">} message
 * @param {number} sessionId
 */
function actions({ receipt: { id, state }, next_step }, sessionId) {
  if (!mayWrite()) return [];
  if (state === "queued") return [actionButton("Cancel", () => cancelMessage(id), "link")];
  const dismiss = async () => {
    await postOnce("/notices/seen", { messages: [id] });
    dismissed.add(id);
    dismissals.announce();
  };
  return [
    next_step === "resend" && actionButton("Send again", () => postOnce(`/messages/${id}/resend`), "link"),
    next_step === "look_first" &&
      element("a", { href: `#/sessions/${sessionId}/screen` }, "Look at the screen"),
    (next_step === "resend" || next_step === "look_first") && actionButton("Dismiss", dismiss, "link"),
  ];
}

/**
 * @param {Pick<Message, "receipt" | "next_step" | "why">} message
 * @param {number} sessionId
 * @param {Child} [time]
 */
export function receiptLine(message, sessionId, time) {
  const { state, proof, reason, due_at, attachments, warnings } = message.receipt;
  // The daemon would give the time in its own zone.
  const why = reason === "scheduled" && due_at ? `scheduled for ${clockTime(due_at)}` : message.why;
  const remarks = [
    proof === "screen" && "seen on the screen only",
    why && capitalized(why),
    ...attachments.map(({ name, arrived_as }) =>
      arrived_as ? `${name} ${ARRIVALS[arrived_as]}` : `with ${name}`,
    ),
    ...warnings,
  ];
  return element(
    "div",
    { class: "receipt" },
    time,
    statusWords(...RECEIPT_STATES[state]),
    remarks.map((remark) => remark && element("span", {}, remark)),
    actions(message, sessionId),
  );
}
