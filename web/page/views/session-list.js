// All sessions, in groups. It fills the page, or on a wide screen stands beside the open session.

import { element, updateChildren } from "../lib/dom.js";
import { actionButton } from "../lib/feedback.js";
import { capitalized, counted, withInvisibleShown } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { openForm } from "../lib/modal.js";
import { eraseEverything } from "../lib/storage.js";
import { ageLabel, badge, emptyState, literalInput, loadingState } from "../lib/widgets.js";
import { request } from "../state/api.js";
import { forgetKey, mayWrite, pairedDevice } from "../state/device.js";
import { outbox, outboxChanges } from "../state/outbox.js";
import { findSession, needsAttention, overview, overviewChanges } from "../state/overview.js";
import { openNewSessionForm } from "./new-session.js";
import { sessionFacts, shownState, stateBadge } from "./session-state.js";

/** @typedef {import("../lib/dom.js").Item} Item */

const GROUPS = ["Needs you", "Finished", "Running", "Not running"];
/** With fewer sessions than this, the filter is left out. */
const FILTER_FROM = 8;
/** The first rows are drawn at once, and the others right after, so that a long list opens quickly. */
const FIRST_ROWS = 30;

/** @param {Session} session */
function groupOf(session) {
  if (needsAttention(session)) return "Needs you";
  if (session.state === "exited" || session.host?.online === false) return "Not running";
  return session.unread ? "Finished" : "Running";
}

/**
 * @param {Session} session
 * @param {boolean} isOpen
 * @returns {Item}
 */
function sessionRow(session, isOpen) {
  const { id, note, queued, lost_messages, changed_at } = session;
  const unsent = outbox.unsent.filter((message) => message.session.id === id).length;
  const draw = () =>
    element(
      "li",
      {},
      element(
        "a",
        { class: "session-row", href: `#/sessions/${id}`, "aria-current": isOpen && "page" },
        element("strong", { class: "name" }, withInvisibleShown(session.shown_name)),
        element("span", { class: "state" }, stateBadge(session), ageLabel(changed_at)),
        element(
          "span",
          { class: "note" },
          lost_messages > 0 && badge(`${counted(lost_messages, "message")} lost`, "bad"),
          unsent > 0 && badge(`${unsent} in the outbox`, "attention"),
          queued > 0 && badge(`${queued} queued`, "neutral"),
          note && withInvisibleShown(note.replace(/^(asks|queue waits):/, capitalized)),
        ),
        sessionFacts(session),
      ),
    );
  return {
    key: id,
    version: [shownState(session), note, queued, lost_messages, changed_at, unsent, isOpen],
    draw,
  };
}

/**
 * A link to each session that is gone but has unsent messages, so that their text is not lost.
 * @returns {Item[]}
 */
function unsentToMissingSessions() {
  const sessions = outbox.unsent.map((message) => message.session).filter(({ id }) => !findSession(id));
  return sessions.map(({ id, shown_name }) => {
    const words = `A message to ${shown_name} is still on this device`;
    return {
      key: `unsent ${id}`,
      draw: () => element("a", { class: "callout attention", href: `#/sessions/${id}` }, words),
    };
  });
}

function confirmUnpair() {
  const words =
    "The key, the drafts and the unsent messages on this device are deleted. Your agents keep running.";
  const submit = async () => {
    const key = pairedDevice()?.key;
    await request("/device", { method: "DELETE" });
    await eraseEverything();
    forgetKey(key);
  };
  openForm({
    title: "Unpair this device?",
    content: [element("p", {}, words)],
    action: "Unpair",
    isDestructive: true,
    submit,
  });
}

/** @returns {Item | false} */
function placeholder(hasRows = false) {
  if (hasRows) return false;
  if (overview.sessions?.length) {
    return { key: "no match", draw: () => emptyState("search", "No session matches", "Try other words.") };
  }
  if (overview.sessions) {
    const words = "An agent that runs in tmux shows up here by itself.";
    return { key: "empty", draw: () => emptyState("sessions", "No agents yet", words) };
  }
  if (overview.connection === "connecting")
    return { key: "loading", draw: () => loadingState("the sessions") };
  const words = "Check this device's connection and your tunnel. `ackmux daemon start` starts the daemon.";
  return { key: "offline", draw: () => emptyState("alert", "ackmux cannot be reached", words) };
}

/** @param {AbortSignal} signal */
export function sessionList(signal) {
  const filter = literalInput({ type: "search", placeholder: "Filter", "aria-label": "Filter the sessions" });
  const notes = element("div");
  const groups = GROUPS.map((title) => {
    const rows = element("ul", { class: "cards" });
    return { title, rows, section: element("section", {}, element("h2", {}, title), rows) };
  });
  /** @type {number | null} */
  let openId = null;
  let hasDrawnRows = false;

  function update() {
    const words = filter.value.toLowerCase().split(/\s+/);
    const matching = (overview.sessions ?? []).filter(({ shown_name, agent, branch, folder, note }) => {
      const text = [shown_name, agent, branch, folder, note].join(" ").toLowerCase();
      return words.every((word) => text.includes(word));
    });
    const shown = hasDrawnRows ? matching : matching.slice(0, FIRST_ROWS);
    if (shown.length < matching.length) requestAnimationFrame(() => setTimeout(update));
    hasDrawnRows ||= shown.length > 0;
    filter.hidden = !filter.value && (overview.sessions?.length ?? 0) < FILTER_FROM;
    updateChildren(notes, [
      ...(overview.sessions ? unsentToMissingSessions() : []),
      placeholder(shown.length > 0),
    ]);
    for (const { title, rows, section } of groups) {
      const members = shown.filter((session) => groupOf(session) === title);
      section.hidden = members.length === 0;
      updateChildren(
        rows,
        members.map((session) => sessionRow(session, session.id === openId)),
      );
    }
  }
  filter.addEventListener("input", update);
  overviewChanges.follow(signal, update);
  outboxChanges.follow(signal, update);

  const start = actionButton("Start an agent", openNewSessionForm, "primary main-action");
  start.prepend(icon("plus"));
  const device = `${pairedDevice()?.device.name}${mayWrite() ? "" : ", read-only"}`;
  const node = element(
    "div",
    { class: "session-list" },
    element(
      "div",
      { class: "page" },
      element("header", {}, element("h1", { tabindex: -1 }, "Sessions"), mayWrite() && start),
      filter,
      notes,
      groups.map(({ section }) => section),
      element(
        "footer",
        { class: "muted" },
        `Paired as ${device}`,
        actionButton("Unpair", confirmUnpair, "link"),
      ),
    ),
  );
  /** @param {number | null} id */
  const select = (id) => {
    openId = id;
    update();
  };
  return { node, select };
}
