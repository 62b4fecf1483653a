// Finds words in the conversations.

import { element, fill } from "../lib/dom.js";
import { announce } from "../lib/feedback.js";
import { clockTime, counted, withInvisibleShown } from "../lib/format.js";
import { emptyState, errorState, literalInput, loadingState } from "../lib/widgets.js";
import { request, withQuery } from "../state/api.js";

/**
 * @param {string} line
 * @param {string} query
 */
function withWordsMarked(line, query) {
  const words = query.match(/[^\s"]+/g) ?? [];
  const pattern = words.map((word) => word.replace(/[\\^$.*+?()[\]{}|]/g, "\\$&")).join("|");
  const parts = withInvisibleShown(line).split(new RegExp(`(${pattern})`, "i"));
  return parts.map((part, index) => (index % 2 ? element("mark", {}, part) : part));
}

/**
 * @param {SearchHit} hit
 * @param {string} query
 */
function hitCard({ session, session_id, conversation, at, kind, line }, query) {
  const href = withQuery(`#/sessions/${session_id}`, { conversation, at, name: session });
  const title = element("strong", { class: "name" }, withInvisibleShown(session ?? "No session"));
  const facts = element("span", { class: "muted" }, kind, at && ` · ${clockTime(at)}`);
  const content = [
    element("span", { class: "card-title" }, title, facts),
    element("span", {}, withWordsMarked(line, query)),
  ];
  return element("li", {}, element("a", { class: "card", href }, content));
}

/**
 * @param {AbortSignal} signal
 * @param {URLSearchParams} parameters
 */
export function searchView(signal, parameters) {
  const query = parameters.get("q")?.trim() ?? "";
  const input = literalInput({
    type: "search",
    value: query,
    autofocus: !query,
    "aria-label": "Words to find",
    placeholder: "Words to find",
  });
  const results = element("div", { class: "stack" });
  async function search() {
    fill(results, loadingState("the results"));
    try {
      /** @type {{hits: SearchHit[], more: boolean}} */
      const { hits, more } = await request(withQuery("/search", { q: query }), { signal });
      announce(counted(hits.length, "result"));
      fill(
        results,
        hits.length === 0 && emptyState("search", "Nothing found", "No entry has all of these words."),
        element(
          "ul",
          { class: "cards" },
          hits.map((hit) => hitCard(hit, query)),
        ),
        more &&
          element("p", { class: "muted" }, "There are older results too. Add a word to narrow the search."),
      );
    } catch (error) {
      fill(results, errorState(error));
    }
  }
  /** @param {SubmitEvent} event */
  const onsubmit = (event) => {
    event.preventDefault();
    if (query && input.value.trim() === query) search();
    else location.hash = withQuery("/search", { q: input.value });
  };
  if (query) search();
  else
    fill(
      results,
      emptyState(
        "search",
        "Search the conversations",
        "An entry must hold all of the words. Put a phrase in double quotes.",
      ),
    );
  return element(
    "div",
    { class: "page" },
    element("header", {}, element("h1", { tabindex: -1 }, "Search")),
    element(
      "form",
      { class: "search", role: "search", onsubmit },
      input,
      element("button", { class: "primary" }, "Search"),
    ),
    results,
  );
}
