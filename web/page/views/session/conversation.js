// The conversation tab: the transcript's entries, and below them the messages that are not in it.

import { element, updateChildren } from "../../lib/dom.js";
import { actionButton, announce, showError } from "../../lib/feedback.js";
import { icon } from "../../lib/icons.js";
import { emptyState, errorState, loadingState } from "../../lib/widgets.js";
import { ApiError } from "../../state/api.js";
import { detailsOf, findReachableSession, overviewChanges } from "../../state/overview.js";
import { entryItems } from "./entries.js";
import { ConversationHistory } from "./history.js";
import { messagesOutsideConversation } from "./messages.js";

/** @typedef {SessionAddress & Partial<Pick<Session, "host" | "changed_at">>} ConversationOwner */

const EARLIER_ENTRIES = 100;
const LARGEST_PAGE = 250;
/** How many pages are loaded at most to reach a search's hit. */
const MAX_PAGES_TO_HIT = 20;
/** Within this many pixels of the end, the view follows new entries. */
const NEAR_END = 60;

/**
 * Keeps a panel scrolled to its end, unless the person has scrolled up.
 * @param {AbortSignal} signal
 * @param {HTMLElement} panel
 * @param {HTMLElement} content
 */
function followEnd(signal, panel, content) {
  let isFollowing = true;
  let lastTop = 0;
  const toEnd = () => {
    panel.scrollTop = panel.scrollHeight;
    lastTop = panel.scrollTop;
  };
  /** @param {boolean} follows */
  const setFollowing = (follows) => {
    isFollowing = follows;
    button.hidden = follows;
  };
  const onclick = () => {
    setFollowing(true);
    toEnd();
  };
  const button = element(
    "button",
    { class: "to-end square", "aria-label": "Go to the latest", hidden: true, onclick },
    icon("down"),
  );
  panel.addEventListener("scroll", () => {
    const isNearEnd = panel.scrollHeight - panel.scrollTop - panel.clientHeight < NEAR_END;
    // New content also moves the end away, so only a scroll upwards stops the following.
    if (isNearEnd || panel.scrollTop < lastTop) setFollowing(isNearEnd);
    lastTop = panel.scrollTop;
  });
  // An unfolded tool call must stay where it is.
  panel.addEventListener("click", ({ target }) => {
    if (target instanceof Element && target.closest("summary")) isFollowing = false;
  });
  addEventListener("message-written", onclick, { signal });
  const sizes = new ResizeObserver(() => (isFollowing ? toEnd() : panel.dispatchEvent(new Event("scroll"))));
  sizes.observe(panel);
  sizes.observe(content);
  signal.addEventListener("abort", () => sizes.disconnect());
  return { button, stop: () => setFollowing(false) };
}

/**
 * Loads earlier entries until the one with this time is there, and returns its id.
 * @param {ConversationHistory} history
 * @param {Timestamp} time
 */
async function loadUntil(history, time) {
  const find = () => history.entries?.find((entry) => entry.at === time);
  for (let pages = 0; !find() && history.earlier && pages < MAX_PAGES_TO_HIT; pages++) {
    await history.loadEarlier(LARGEST_PAGE);
  }
  return find()?.id;
}

/**
 * What stands in place of the entries while there are none.
 * @param {ConversationHistory} history
 * @param {number} sessionId
 * @returns {import("../../lib/dom.js").Item | null}
 */
function placeholder({ entries, error }, sessionId) {
  if (error instanceof ApiError) {
    const toScreen = element("a", { href: `#/sessions/${sessionId}/screen` }, "Look at the screen");
    return { key: error.message, draw: () => errorState({ message: error.message }, toScreen) };
  }
  if (entries?.length === 0) {
    const words = "A message counts as delivered once it is in the agent's own transcript.";
    return { key: "empty", draw: () => emptyState("conversation", "Nothing has been said yet", words) };
  }
  if (entries) return null;
  const words = "The conversation loads when the connection is back. You can write a message meanwhile.";
  if (error) return { key: "offline", draw: () => emptyState("alert", "No connection", words) };
  return { key: "loading", draw: () => loadingState("the conversation") };
}

/**
 * Says that a search has opened this conversation. A new message goes to the agent's current
 * conversation, so sending a message opens the current conversation.
 * @param {AbortSignal} signal
 * @param {number} sessionId
 */
function searchBanner(signal, sessionId) {
  const href = `#/sessions/${sessionId}`;
  addEventListener("message-written", () => location.assign(href), { signal });
  const more = findReachableSession(sessionId)
    ? element("a", { href }, "Go to the latest turn")
    : "Its session is gone.";
  return element("p", { class: "callout from-search" }, element("span", {}, "Opened from a search. ", more));
}

/**
 * @param {AbortSignal} signal
 * @param {() => ConversationOwner} session
 * @param {URLSearchParams} query A search's hit has the `conversation` and the time (`at`) to show.
 */
export function conversationTab(signal, session, query) {
  const { id } = session();
  const chosen = query.get("conversation");
  const history = new ConversationHistory(signal, session, chosen);
  const entries = element("div", { class: "entries" });
  const notes = element("div", { class: "placeholder" });
  const showEarlier = async () => {
    const fromEnd = panel.scrollHeight - panel.scrollTop;
    await history.loadEarlier(EARLIER_ENTRIES);
    panel.scrollTop = panel.scrollHeight - fromEnd;
  };
  const earlier = actionButton("Show earlier turns", showEarlier, "small earlier");
  const below = !chosen && messagesOutsideConversation(signal, id, history);
  const content = element(
    "div",
    { class: "column conversation" },
    chosen && searchBanner(signal, id),
    earlier,
    entries,
    notes,
    below,
  );
  /** @type {HTMLElement} */
  const panel = element("section", { class: "panel", tabindex: 0, "aria-label": "Conversation" }, content);
  const end = followEnd(signal, panel, content);
  panel.append(end.button);

  let timeOfHit = query.get("at");
  /** @type {string | undefined} */
  let hit;
  /** @type {string | null | undefined} Undefined until the first page has come. */
  let lastReply;
  /** @param {Timestamp} time */
  async function showHit(time) {
    hit = await loadUntil(history, time);
    update();
    if (hit) end.stop();
    entries.querySelector(".hit")?.scrollIntoView({ block: "center" });
  }
  function update() {
    earlier.hidden = !history.earlier;
    updateChildren(entries, entryItems(history.entries ?? [], detailsOf(id)?.messages ?? [], id, hit));
    updateChildren(notes, [placeholder(history, id)]);
    if (!history.entries) return;
    const reply = history.entries.findLast((entry) => entry.kind === "reply");
    if (reply && lastReply !== undefined && reply.id !== lastReply)
      announce(`Reply: ${reply.text.slice(0, 300)}`);
    lastReply = reply?.id ?? null;
    const time = timeOfHit;
    timeOfHit = null;
    if (time) showHit(time).catch((error) => signal.aborted || showError(error));
  }
  history.changes.follow(signal, update);
  overviewChanges.follow(signal, update);
  let changedAt = session().changed_at;
  overviewChanges.follow(signal, () => {
    // Another host that has restarted never answers the request that was waiting there.
    const { host, changed_at } = session();
    if (host && changed_at !== changedAt) history.askAgain();
    changedAt = changed_at;
  });
  return panel;
}
