// The card for an agent's dialog. Each answer names the dialog's id, so the daemon presses no key if
// another dialog has taken its place.

import { element, fill, updateChildren } from "../../lib/dom.js";
import { showError, showSuccess } from "../../lib/feedback.js";
import { withInvisibleShown } from "../../lib/format.js";
import { icon } from "../../lib/icons.js";
import { Changes, pause } from "../../lib/waiting.js";
import { checkboxField, output } from "../../lib/widgets.js";
import { ApiError, postOnce, sessionPath } from "../../state/api.js";
import { mayWrite } from "../../state/device.js";
import { overview, overviewChanges } from "../../state/overview.js";
import { askedCalls } from "./asked-call.js";

/**
 * A new card's buttons are disabled for this many milliseconds. An earlier press was meant for whatever
 * the card has replaced.
 */
const ARMED_AFTER = 500;
/** An agent may say that it is blocked this many milliseconds before its dialog can be read. */
const TIME_TO_DRAW = 1000;
/** The pauses before each look at the transcript, which an agent may write a moment after its screen. */
const TRANSCRIPT_DELAYS = [0, 400, 1500];

/** @type {Set<string>} The ids of the dialogs whose answer is on its way. */
const answering = new Set();
/** @type {Set<string>} The dialogs that an answer has closed. The overview of another host lags behind. */
const answered = new Set();
const answerChanges = new Changes();

/**
 * @param {Session} session
 * @param {Dialog} dialog
 * @param {DialogAnswer} answer
 */
async function sendAnswer(session, dialog, answer) {
  answering.add(dialog.id);
  answerChanges.announce();
  try {
    await postOnce(sessionPath(session, "answer"), { ...answer, dialog: dialog.id });
    answered.add(dialog.id);
    const chosen = [...(answer.labels ?? []), answer.text].filter(Boolean).join(", ");
    showSuccess(answer.dismiss ? "Dismissed" : `Answered: ${chosen}`);
  } catch (error) {
    const isRefused = error instanceof ApiError && error.kind !== "unconfirmed";
    const outcome = isRefused ? "did not take your answer" : "may or may not have your answer";
    const cause = error instanceof Error ? error.message : "";
    showError({ message: `The agent ${outcome} to “${dialog.question}”`, hints: [cause] });
  }
  answering.delete(dialog.id);
  answerChanges.announce();
}

/**
 * The dialog's text, with the added and deleted lines of an edit in colour.
 * @param {Dialog} dialog
 */
function detailText({ detail, question }) {
  const rows = detail.split("\n").filter((row) => row.trim() !== question);
  if (!rows.some((row) => row.trim())) return null;
  const draw = (/** @type {string} */ row) => {
    const sign = row.match(/^\s*\d+ +([+-])/)?.[1];
    return element(
      "span",
      { class: sign && (sign === "+" ? "added" : "deleted") },
      `${withInvisibleShown(row)}\n`,
    );
  };
  return output(rows.map(draw), "What the agent is asking about");
}

/** @param {DialogOption} option */
function optionWords({ label, description }) {
  const more = description && element("small", {}, withInvisibleShown(description));
  return [withInvisibleShown(label), more];
}

/**
 * All options look alike, and none is ticked or has the focus, whichever the agent has selected.
 * @param {Dialog} dialog
 * @param {(answer: DialogAnswer) => void} answer
 */
function controls({ options }, answer) {
  const boxes = options
    .filter((option) => option.checked !== null && !option.free_text)
    .map((option) => ({ option, box: element("input", { type: "checkbox" }) }));
  const buttons = options.filter((option) => option.checked === null && !option.free_text);
  const ownWords = options.some((option) => option.free_text)
    ? element("input", {
        "aria-label": "Your own answer",
        placeholder: "Your own answer",
        required: boxes.length === 0,
      })
    : null;
  // In a dialog with checkboxes, the agent's first button confirms them. Alone, it would confirm whatever
  // is ticked in the pane, so the card has its own button that names the ticks.
  if (boxes.length > 0) buttons.shift();
  /** @param {SubmitEvent} event */
  const onsubmit = (event) => {
    event.preventDefault();
    const ticked = boxes.filter(({ box }) => box.checked).map(({ option }) => option.label);
    const text = ownWords?.value.trim() || undefined;
    if (ticked.length > 0 || text) answer({ labels: ticked, text });
    else showError("choose at least one option, or dismiss the question");
  };
  /** @param {DialogOption} option */
  const button = (option) =>
    element(
      "button",
      { class: "option", onclick: () => answer({ labels: [option.label] }) },
      optionWords(option),
    );
  const form =
    (boxes.length > 0 || ownWords) &&
    element(
      "form",
      { onsubmit },
      boxes.map(({ option, box }) => checkboxField(box, ...optionWords(option))),
      ownWords,
      element("button", {}, boxes.length > 0 ? "Confirm" : "Answer"),
    );
  return [
    ...(boxes.length > 0 ? [form, ...buttons.map(button)] : [...buttons.map(button), form]),
    element("button", { class: "quiet small", onclick: () => answer({ dismiss: true }) }, "Dismiss (Esc)"),
  ];
}

/**
 * A card can be folded to its title, so that a phone has room for the conversation or the diff.
 * @param {string} title
 * @param {boolean} open
 * @param {Child[]} content
 */
function card(title, open, ...content) {
  const heading = element("summary", {}, icon("alert"), element("strong", {}, withInvisibleShown(title)));
  const properties = { class: "dialog-card", open, "aria-label": "The agent's question" };
  return element("details", properties, heading, element("div", {}, content));
}

/**
 * @param {Session} session
 * @param {string} dialogId
 * @returns {string} Empty if the dialog can be answered now.
 */
function obstacle(session, dialogId) {
  if (!mayWrite()) return "This device can only read.";
  if (answering.has(dialogId)) return "Sending your answer…";
  if (overview.connection !== "online") return "You can answer when the connection is back.";
  return session.host?.online === false ? `${session.host.name} is offline.` : "";
}

/**
 * @param {AbortSignal} signal
 * @param {() => Session} session
 * @param {boolean} isUnfolded Whether a new card shows its options at once.
 */
export function dialogCard(signal, session, isUnfolded) {
  const holder = element("div", { class: "dialog-holder" });
  let armedAt = 0;
  /** @type {number | null} */
  let unreadableSince = null;

  function armLater() {
    armedAt = performance.now() + ARMED_AFTER;
    setTimeout(update, ARMED_AFTER + 10);
  }

  /**
   * @param {HTMLElement} place
   * @param {Dialog} dialog
   */
  async function showAskedCalls(place, dialog) {
    for (const delay of TRANSCRIPT_DELAYS) {
      await pause(delay);
      if (!place.isConnected) return;
      // Without a transcript, the card still has what the screen shows.
      const folds = await askedCalls(signal, session(), dialog).catch(() => null);
      const text = folds?.map((fold) => fold.textContent).join("");
      if (folds && text !== place.textContent) {
        fill(place, folds);
        if (folds.some((fold) => fold.open)) armLater();
        update();
      }
    }
  }

  /** @param {Dialog} dialog */
  function draw(dialog) {
    armLater();
    const options = controls(dialog, (answer) => sendAnswer(session(), dialog, answer));
    const fields = element("fieldset", { disabled: true, "aria-label": "Options" }, options);
    const calls = element("div", { class: "asked-calls" });
    showAskedCalls(calls, dialog);
    const status = element("p", { class: "muted", role: "status" });
    return card(dialog.question, isUnfolded, detailText(dialog), calls, status, fields);
  }

  function drawUnreadable() {
    const toScreen = element("a", { href: `#/sessions/${session().id}/screen` }, "Look at the screen");
    return card(
      "The agent is waiting for a person",
      isUnfolded,
      element("p", {}, "ackmux cannot read its dialog. ", toScreen),
    );
  }

  function update() {
    const { dialog, state } = session();
    if (dialog || state !== "blocked") unreadableSince = null;
    else if (unreadableSince === null) {
      unreadableSince = performance.now();
      setTimeout(update, TIME_TO_DRAW + 10);
    }
    const isUnreadable = unreadableSince !== null && performance.now() - unreadableSince >= TIME_TO_DRAW;
    // The agent's own selection moves while it is being answered, and must not redraw the card.
    const version = dialog && [dialog.detail, dialog.options.map(({ label }) => label)];
    updateChildren(holder, [
      dialog && !answered.has(dialog.id)
        ? { key: dialog.id, version, draw: () => draw(dialog) }
        : isUnreadable && { key: "", draw: drawUnreadable },
    ]);
    const fields = holder.querySelector("fieldset");
    const status = holder.querySelector("[role=status]");
    if (!dialog || !fields || !status) return;
    const words = obstacle(session(), dialog.id);
    if (status.textContent !== words) status.textContent = words;
    // A button that is being disabled would drop the keyboard's focus.
    if (words && fields.contains(document.activeElement))
      holder.querySelector("summary")?.focus({ preventScroll: true });
    fields.disabled = words !== "" || performance.now() < armedAt;
  }
  overviewChanges.follow(signal, update);
  answerChanges.follow(signal, update);
  return holder;
}
