// A review's comments. They stay on the device until they go to the agent as one message.

import { element } from "../../lib/dom.js";
import { counted } from "../../lib/format.js";
import { openForm } from "../../lib/modal.js";
import { load, save } from "../../lib/storage.js";
import { Changes } from "../../lib/waiting.js";
import { field, output } from "../../lib/widgets.js";
import { addToOutbox } from "../../state/outbox.js";

/**
 * @typedef {object} Place The line that a comment is about.
 * @property {string} path
 * @property {number} line
 * @property {boolean} isDeleted
 * @property {string} quote
 *
 * @typedef {Place & {text: string}} ReviewComment
 */

const MAX_QUOTE_CHARACTERS = 300;

/**
 * @param {Place} place
 * @param {Place} other
 */
function isSamePlace(place, other) {
  const { path, line, isDeleted, quote } = place;
  return path === other.path && line === other.line && isDeleted === other.isDeleted && quote === other.quote;
}

/** @param {Place} place */
export function placeName({ path, line, isDeleted }) {
  return `${path}:${line}${isDeleted ? " (deleted line)" : ""}`;
}

/** @param {Place} place */
function shortQuote({ quote }) {
  return quote.length > MAX_QUOTE_CHARACTERS
    ? `${quote.slice(0, MAX_QUOTE_CHARACTERS).toWellFormed()}…`
    : quote;
}

export class ReviewComments {
  changes = new Changes();
  #storageKey;

  /** @param {number} sessionId */
  constructor(sessionId) {
    this.#storageKey = `comments ${sessionId}`;
  }

  /** @returns {ReviewComment[]} In the order of the files and their lines. */
  all() {
    return load(this.#storageKey) ?? [];
  }

  /**
   * @param {Place} place
   * @param {ReviewComment[]} [comments] The result of `all`, for a caller that looks at many places.
   */
  textAt(place, comments = this.all()) {
    return comments.find((comment) => isSamePlace(comment, place))?.text;
  }

  /**
   * @param {Place} place
   * @param {string} text A blank text removes the comment.
   */
  set(place, text) {
    const comments = this.all().filter((comment) => !isSamePlace(comment, place));
    if (text.trim()) comments.push({ ...place, text });
    comments.sort((one, other) => one.path.localeCompare(other.path) || one.line - other.line);
    save(this.#storageKey, comments.length > 0 ? comments : null);
    this.changes.announce();
  }

  /**
   * Moves each of a file's comments to the nearest line that still has its quote.
   * @param {string} path
   * @param {import("./patch.js").DiffLine[]} lines
   */
  followMovedLines(path, lines) {
    for (const comment of this.all().filter((comment) => comment.path === path)) {
      const distance = (/** @type {number} */ number) => Math.abs(number - comment.line);
      const numbers = lines
        .filter(({ kind, text }) => text === comment.quote && (kind === "deleted") === comment.isDeleted)
        .map(({ number }) => number);
      const [line] = numbers.sort((one, other) => distance(one) - distance(other));
      if (line === undefined || this.textAt({ ...comment, line })) continue;
      this.set({ ...comment, line }, comment.text);
      this.set(comment, "");
    }
  }

  clear() {
    save(this.#storageKey, null);
  }
}

/**
 * @param {ReviewComment[]} comments
 * @param {string} remark About the work as a whole.
 */
function reviewMessage(comments, remark) {
  const paragraphs = comments.map(
    (comment) => `${placeName(comment)}\n> ${shortQuote(comment)}\n${comment.text.trim()}`,
  );
  return ["Please address these review comments.", remark.trim(), ...paragraphs].filter(Boolean).join("\n\n");
}

/**
 * Shows all comments, also those whose lines have changed since, and sends them.
 * @param {Session} session
 * @param {ReviewComments} comments
 * @param {() => void} onEdit
 */
export function openReviewForm(session, comments, onEdit) {
  const remark = element("textarea", { rows: 2 });
  /** @param {ReviewComment} comment */
  const editor = (comment) => {
    const box = element(
      "textarea",
      { rows: 2, "aria-label": `Comment on ${placeName(comment)}` },
      comment.text,
    );
    box.addEventListener("input", () => comments.set(comment, box.value));
    box.addEventListener("change", onEdit);
    return element(
      "div",
      { class: "field" },
      element("code", {}, placeName(comment)),
      output(shortQuote(comment), "The line"),
      box,
    );
  };
  const submit = async () => {
    if (comments.all().length === 0) throw new Error("all comments are empty");
    await addToOutbox(session, reviewMessage(comments.all(), remark.value));
    comments.clear();
    location.hash = `/sessions/${session.id}`;
  };
  openForm({
    title: `Send ${counted(comments.all().length, "comment")} to ${session.shown_name}`,
    content: [
      ...comments.all().map(editor),
      field("Anything else", remark, "An emptied comment is left out."),
    ],
    action: "Send as one message",
    submit,
  });
}
