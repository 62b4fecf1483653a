// One file of a diff. Its patch is fetched, and its lines are drawn, only when they come near the
// screen, so that a long diff opens as quickly as a short one.

import { element, fill, whenNearScreen } from "../../lib/dom.js";
import { actionButton } from "../../lib/feedback.js";
import { lastPart, withInvisibleShown } from "../../lib/format.js";
import { badge, errorState, lineCounts } from "../../lib/widgets.js";
import { mayWrite } from "../../state/device.js";
import { colouredLines } from "../code.js";
import { placeName } from "./comments.js";
import { diffLines } from "./patch.js";

/** @typedef {import("./patch.js").DiffLine} DiffLine */
/** @typedef {import("./comments.js").ReviewComments} ReviewComments */
/** @typedef {import("./comments.js").Place} Place */

const LINES_IN_BLOCK = 100;
/** The height of a line in review.css, by which room is kept for lines that are not drawn yet. */
const LINE_PIXELS = 22;
const MAX_LINE_CHARACTERS = 2000;
const SIGNS = { added: "+", deleted: "−", unchanged: " ", hunk: "" };

/**
 * @param {HTMLElement} row
 * @param {Place} place
 * @param {ReviewComments} comments
 */
function commentEditor(row, place, comments) {
  const label = `Comment on ${placeName(place)}`;
  const box = element(
    "textarea",
    { rows: 2, "aria-label": label, placeholder: "Comment" },
    comments.textAt(place),
  );
  const remove = () => {
    comments.set(place, "");
    editor.remove();
    row.querySelector("button")?.focus();
  };
  box.addEventListener("input", () => comments.set(place, box.value));
  box.addEventListener("keydown", ({ key }) => {
    if (key !== "Escape") return;
    if (box.value.trim()) row.querySelector("button")?.focus();
    else remove();
  });
  /** @type {HTMLElement} */
  const editor = element("div", { class: "comment" }, box, actionButton("Remove", remove, "link"));
  return editor;
}

/**
 * Draws some lines, each followed by its comment if it has one.
 * @param {HTMLElement} block
 * @param {string} path
 * @param {DiffLine[]} lines
 * @param {ReviewComments} comments
 */
async function drawBlock(block, path, lines, comments) {
  const written = comments.all();
  const canComment = mayWrite();
  const shown = lines.map(({ text }) => {
    const cut =
      text.length > MAX_LINE_CHARACTERS ? ` … (${text.length - MAX_LINE_CHARACTERS} more characters)` : "";
    return withInvisibleShown(text.slice(0, MAX_LINE_CHARACTERS)) + cut;
  });
  const codes = shown.map((text) => element("code", {}, text));
  const rows = lines.flatMap(({ kind, number, text }, index) => {
    if (kind === "hunk") return [element("div", { class: "diff-line hunk" }, codes[index])];
    const place = { path, line: number, isDeleted: kind === "deleted", quote: text };
    const button = { type: "button", tabindex: -1, "aria-label": `Comment on ${kind} line ${number}` };
    const row = element(
      "div",
      { class: `diff-line ${kind}` },
      element(canComment ? "button" : "span", { class: "number", ...(canComment && button) }, String(number)),
      element("span", { class: "sign" }, SIGNS[kind]),
      codes[index],
    );
    row.addEventListener("click", ({ target }) => {
      // A click that ends a selection of text is no request for a comment.
      if (!canComment || (!(target instanceof HTMLButtonElement) && getSelection()?.toString())) return;
      if (!row.nextElementSibling?.matches(".comment")) row.after(commentEditor(row, place, comments));
      row.nextElementSibling?.querySelector("textarea")?.focus();
    });
    return comments.textAt(place, written) ? [row, commentEditor(row, place, comments)] : [row];
  });
  fill(block, rows).style.height = "";
  // Each block has one stop for the Tab key. The arrow keys move between lines.
  block.querySelector("button.number")?.setAttribute("tabindex", "0");

  const code = shown.map((text, index) => (lines[index]?.kind === "hunk" ? "" : text)).join("\n");
  (await colouredLines(lastPart(path), code, block))?.forEach((content, index) => {
    const node = codes[index];
    if (node && lines[index]?.kind !== "hunk") fill(node, content);
  });
}

/** @param {KeyboardEvent} event */
function moveBetweenLines(event) {
  const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  const { target, currentTarget } = event;
  if (!step || !(target instanceof HTMLButtonElement) || !(currentTarget instanceof Element)) return;
  const buttons = [...currentTarget.querySelectorAll("button")].filter((button) => button.matches(".number"));
  buttons[buttons.indexOf(target) + step]?.focus();
  event.preventDefault();
}

/**
 * @param {number} lines
 * @param {() => void} draw
 */
function reservedSpace(lines, draw) {
  const space = element("div");
  space.style.height = `${lines * LINE_PIXELS}px`;
  whenNearScreen(space, draw);
  return space;
}

/**
 * @param {ChangedFile} file
 * @param {() => Promise<Diff>} fetchPatch
 * @param {ReviewComments} comments
 */
export function fileDiff(file, fetchPatch, comments) {
  const body = element("div", { class: "diff-body", onkeydown: moveBetweenLines });
  const note = (/** @type {string} */ words) => element("p", { class: "muted" }, words);

  async function showLines() {
    try {
      const { patch, truncated } = await fetchPatch();
      const lines = diffLines(patch ?? "");
      comments.followMovedLines(file.path, lines);
      fill(body, lines.length === 0 && note("No line has changed."));
      for (let start = 0; start < lines.length; start += LINES_IN_BLOCK) {
        const part = lines.slice(start, start + LINES_IN_BLOCK);
        const draw = () => drawBlock(block, file.path, part, comments);
        /** @type {HTMLElement} */
        const block = start === 0 ? element("div") : reservedSpace(part.length, draw);
        body.append(block);
        if (start === 0) draw();
      }
      if (truncated) body.append(note("This file's diff is over 4 MiB, and the rest is not shown."));
    } catch (error) {
      fill(body, errorState(error, actionButton("Try again", showLines)));
    }
  }

  const isBinary = file.added === null;
  fill(
    body,
    isBinary
      ? note("This is a binary file.")
      : reservedSpace((file.added ?? 0) + (file.deleted ?? 0) + 1, showLines),
  );
  const name = withInvisibleShown(file.old_path ? `${file.old_path} → ${file.path}` : file.path);
  const summary = element(
    "summary",
    {},
    element("code", {}, name),
    file.status !== "modified" && badge(file.status, "neutral"),
    !isBinary && lineCounts(file),
  );
  return element("details", { class: "diff-file", open: true }, summary, body);
}
