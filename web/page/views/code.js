// Shows source code at once as plain text, and colours it when the daemon has split it into tokens.

import { element, fill, whenNearScreen } from "../lib/dom.js";
import { copyButton } from "../lib/feedback.js";
import { withInvisibleShown } from "../lib/format.js";
import { request } from "../state/api.js";

/** Longer code stays plain. Even at three bytes a character, this is under the daemon's limit. */
const MAX_CHARACTERS = 40_000;

/** @type {Promise<unknown>} One request runs at a time, so that colours never hold up a message. */
let lastRequest = Promise.resolve();

/**
 * Returns the coloured content of each line, or null if the code is to stay plain.
 * @param {string} language
 * @param {string} text
 * @param {Element} shownIn No request is made if this element has left the page by its turn.
 * @returns {Promise<Child[][] | null>}
 */
export async function colouredLines(language, text, shownIn) {
  if (!language || text.length > MAX_CHARACTERS) return null;
  /** @returns {Promise<{lines: Token[][]}> | null} */
  const ask = () => (shownIn.isConnected ? request("/highlight", { body: { language, text } }) : null);
  const reply = lastRequest.then(ask).catch(() => null);
  lastRequest = reply;
  /** @param {Token} token */
  const draw = ({ kind, text }) =>
    kind === "plain" ? text : element("span", { class: `token-${kind}` }, text);
  return (await reply)?.lines.map((tokens) => tokens.map(draw)) ?? null;
}

/**
 * @param {string} language
 * @param {string} text
 */
export function codeBlock(language, text) {
  const shown = withInvisibleShown(text);
  const code = element("code", {}, shown);
  const block = element(
    "div",
    { class: "code-block" },
    element("div", {}, element("span", {}, language), copyButton(text, "quiet small")),
    element("pre", { tabindex: 0 }, code),
  );
  whenNearScreen(block, async () => {
    const lines = await colouredLines(language, shown, block);
    if (lines)
      fill(
        code,
        lines.flatMap((line, index) => (index > 0 ? ["\n", ...line] : line)),
      );
  });
  return block;
}
