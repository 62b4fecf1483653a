// Draws the entries of a conversation.

import { element } from "../../lib/dom.js";
import { clockTime, counted, withInvisibleShown } from "../../lib/format.js";
import { output } from "../../lib/widgets.js";
import { markdownNodes } from "./markdown.js";
import { messageBubble, receiptLine } from "./receipt.js";

/** @typedef {import("./history.js").Entry} Entry */
/** @typedef {import("../../lib/dom.js").Item} Item */

/** @type {Set<string>} The folds that the person has opened, which stay open when they are drawn again. */
const unfolded = new Set();

/**
 * @param {string} key
 * @param {Child[]} summary
 * @param {() => Child[]} content Called when the fold is first opened.
 */
function fold(key, summary, content) {
  const details = element(
    "details",
    { class: "tool", open: unfolded.has(key) },
    element("summary", {}, summary),
  );
  const update = () => {
    if (details.open) unfolded.add(key);
    else unfolded.delete(key);
    if (details.open && details.children.length === 1) details.append(element("div", {}, content()));
  };
  details.addEventListener("toggle", update);
  update();
  return details;
}

/** @param {Entry} call */
function toolCall({ id, tool, text, input }) {
  const summary = [element("strong", {}, tool), element("code", {}, withInvisibleShown(text))];
  return fold(id, summary, () => [output(withInvisibleShown(input ?? text), `The input of ${tool}`)]);
}

/** @param {[Entry, ...Entry[]]} calls Tool calls that follow each other. */
function toolCalls(calls) {
  if (calls.length === 1) return toolCall(calls[0]);
  const names = [...new Set(calls.map((call) => call.tool))].join(", ");
  const summary = [element("strong", {}, counted(calls.length, "tool call")), element("span", {}, names)];
  return fold(`from ${calls[0].id}`, summary, () => calls.map(toolCall));
}

/**
 * Why a delivered message's turn has ended badly. What holds up a running turn is in the dialog's card.
 * @param {Message | undefined} message
 */
function endOfTurn(message) {
  return message?.next_step === null ? message.why : null;
}

/** @param {Entry} entry */
function cutNote({ cut_bytes }) {
  return (
    cut_bytes > 0 && element("p", { class: "muted" }, `${counted(cut_bytes, "more byte")} are not shown.`)
  );
}

/**
 * @param {Entry} entry
 * @param {Message | undefined} message The message that the entry proves, if it is a recent one.
 * @param {number} sessionId
 */
function drawEntry(entry, message, sessionId) {
  if (entry.kind === "reply") {
    const content = entry.markdown ? markdownNodes(entry.markdown) : entry.text;
    return element("article", { class: "reply", "aria-label": "Reply" }, content, cutNote(entry));
  }
  if (entry.kind === "prompt" || entry.kind === "command") {
    const receipt = message?.receipt ?? entry.receipt;
    const time = entry.at && element("time", { datetime: entry.at }, clockTime(entry.at));
    const pictures = entry.pictures > 0 && !receipt && counted(entry.pictures, "picture");
    const status = receipt
      ? receiptLine({ receipt, why: endOfTurn(message), next_step: null }, sessionId, time)
      : element("div", { class: "receipt" }, time, pictures);
    return messageBubble(entry.text, cutNote(entry), status);
  }
  const words = entry.kind === "interrupted" ? "The turn was interrupted" : "The turn ended in an error";
  return element("p", { class: `turn-end ${entry.kind}` }, words);
}

/**
 * The ids of the prompts whose turn has an entry that says how it ended, which their receipt need not repeat.
 * @param {Entry[]} entries
 */
function promptsWithShownEnd(entries) {
  const ids = new Set();
  let latest;
  for (const { id, kind } of entries) {
    if (kind === "prompt") latest = id;
    else if (kind === "interrupted" || kind === "error") ids.add(latest);
  }
  return ids;
}

/**
 * @param {Entry[]} entries
 * @param {Message[]} messages The session's recent messages, whose receipts are more current.
 * @param {number} sessionId
 * @param {string} [hit] The id of the entry to mark.
 * @returns {Item[]}
 */
export function entryItems(entries, messages, sessionId, hit) {
  /** @type {[Entry, ...Entry[]][]} */
  const groups = [];
  for (const entry of entries) {
    const last = groups.at(-1);
    if (entry.kind === "tool" && last?.[0].kind === "tool") last.push(entry);
    else groups.push([entry]);
  }
  const turnsWithEnd = promptsWithShownEnd(entries);
  const byEntry = new Map(messages.map((message) => [message.entry, message]));
  const byId = new Map(messages.map((message) => [message.receipt.id, message]));
  return groups.map((group) => {
    const [first] = group;
    const found = byEntry.get(first.id) ?? byId.get(first.receipt?.id ?? "");
    const message = found && turnsWithEnd.has(first.id) ? { ...found, why: null } : found;
    const isHit = group.some((entry) => entry.id === hit);
    const draw = () => {
      const node = first.kind === "tool" ? toolCalls(group) : drawEntry(first, message, sessionId);
      node.classList.toggle("hit", isHit);
      return node;
    };
    const status = message && [message.receipt.state, endOfTurn(message)];
    return { key: first.id, version: [group.length, status, isHit], draw };
  });
}
