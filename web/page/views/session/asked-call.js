// Finds the tool call that a dialog asks about. An agent's screen may show only a part of a long command
// or edit, but most agents have written the whole call to their transcript before they ask.

import { element } from "../../lib/dom.js";
import { withInvisibleShown } from "../../lib/format.js";
import { output } from "../../lib/widgets.js";
import { request, sessionPath } from "../../state/api.js";

const RECENT_ENTRIES = 12;
/** A shorter row of a dialog, such as "Edit file", could be in any call. */
const MIN_ROW_LETTERS = 8;
/** The share of a dialog's letters that a matching call has. The rest may be the agent's own headings. */
const MIN_SHARE = 0.7;
/** A call has this many letters more than its dialog even when nothing is hidden: field names and a path. */
const USUAL_EXTRA_LETTERS = 200;
/** The daemon ends a dialog's text with these words if the screen shows that a part is hidden. */
const HIDDEN_PART = "(more of this dialog is out of sight)";

/** @param {string} text Compared without spaces and frames, because the screen wraps and indents it. */
function letters(text) {
  return text.replace(/[^\p{L}\p{N}]/gu, "");
}

/** @param {LogEntry} call */
function inputOf(call) {
  return call.input ?? call.text;
}

/**
 * The calls that fit the dialog best. The list is empty unless a call has most of the dialog's text.
 * @param {LogEntry[]} calls
 * @param {Dialog} dialog
 */
function bestMatches(calls, dialog) {
  const rows = dialog.detail
    .split("\n")
    .filter((row) => row !== dialog.question && row !== HIDDEN_PART)
    .map((row) => letters(row.replace(/^\s*\d+ /, "")));
  const distinctiveRows = rows.filter((row) => row.length >= MIN_ROW_LETTERS);
  const scores = calls.map((call) => {
    const input = letters(inputOf(call));
    return distinctiveRows.filter((row) => input.includes(row)).join("").length;
  });
  const best = Math.max(1, MIN_SHARE * distinctiveRows.join("").length, ...scores);
  return calls.filter((_, index) => scores[index] === best);
}

/**
 * Returns a fold for each call that the dialog may be about. A fold is open if the screen seems to hide
 * a part of its call. Nothing links a call to a dialog for certain, so each fold says what it rests on.
 * @param {AbortSignal} signal
 * @param {Session} session
 * @param {Dialog} dialog
 */
export async function askedCalls(signal, session, dialog) {
  /** @type {{entries: LogEntry[], running_calls?: LogEntry[]}} */
  const page = await request(sessionPath(session, "log", { last: RECENT_ENTRIES }), { signal });
  const entries = [...page.entries, ...(page.running_calls ?? [])];
  const calls = entries.slice(entries.findLastIndex((entry) => entry.kind !== "tool") + 1);
  const matches = bestMatches(calls, dialog);
  const isMatch = matches.length === 1;
  return (matches.length > 0 ? matches : calls).flatMap((call) => {
    const extra = letters(inputOf(call)).length - letters(dialog.detail).length;
    const isPartlyHidden = dialog.detail.includes(HIDDEN_PART) || extra > USUAL_EXTRA_LETTERS;
    if (!isMatch && !isPartlyHidden) return [];
    const title = isMatch
      ? `The ${call.tool} call in the transcript that matches this text`
      : `A recent ${call.tool} call, which may be the one in question`;
    const open = isPartlyHidden && (isMatch || call === calls.at(-1));
    const input = output(withInvisibleShown(inputOf(call)), title);
    return element("details", { open }, element("summary", {}, title), input);
  });
}
