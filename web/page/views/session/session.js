// One session: its header, its three tabs, and below them the dialog and the text box.

import { element, fill, updateChildren } from "../../lib/dom.js";
import { actionButton, showSuccess } from "../../lib/feedback.js";
import { withInvisibleShown } from "../../lib/format.js";
import { icon } from "../../lib/icons.js";
import { openForm } from "../../lib/modal.js";
import { ageLabel, emptyState, loadingState } from "../../lib/widgets.js";
import { postOnce, request, sessionPath } from "../../state/api.js";
import { mayWrite } from "../../state/device.js";
import {
  findReachableSession,
  findSession,
  overview,
  overviewChanges,
  requireSession,
} from "../../state/overview.js";
import { isLooking, presenceChanges } from "../../state/presence.js";
import { mergeStatus } from "../review/merge.js";
import { reviewTab } from "../review/review.js";
import { sessionFacts, shownState, stateBadge, stateOf } from "../session-state.js";
import { composer } from "./composer.js";
import { conversationTab } from "./conversation.js";
import { dialogCard } from "./dialog-card.js";
import { messagesOutsideConversation } from "./messages.js";
import { screenTab } from "./screen.js";

/** After this time, an interrupt or a stop that has had no answer is not repeated. */
const RETRY_SECONDS = 5;

/** @type {[path: string, label: string, picture: import("../../lib/icons.js").IconName][]} */
const TABS = [
  ["", "Conversation", "conversation"],
  ["screen", "Screen", "screen"],
  ["changes", "Changes", "changes"],
];

/** @param {Session} session */
function isReachable(session) {
  return mayWrite() && overview.connection === "online" && session.host?.online !== false;
}

/** @param {Session} session */
function confirmStop(session) {
  const words = session.origin
    ? "The agent and all that it has started are ended. Its conversation, queue and worktree are kept, and you can resume it."
    : "The agent and all that it has started are ended. This session has no name of its own, so ackmux cannot resume it.";
  const submit = () =>
    postOnce(sessionPath(requireSession(session), "stop", { session_id: session.id }), {}, RETRY_SECONDS);
  const title = `Stop ${session.shown_name}?`;
  openForm({ title, content: [element("p", {}, words)], action: "Stop", isDestructive: true, submit });
}

/**
 * The line above the text box, while the agent works or cannot take messages.
 * @param {Session} session
 */
function activityLine(session) {
  const canResume = session.origin !== null && (session.state === "exited" || session.state === "limited");
  if (session.state !== "working" && session.state !== "starting" && !canResume) return null;
  const interrupt = async () => {
    // With `since`, a request that arrives late cannot interrupt the next turn.
    const path = sessionPath(session, "interrupt", { session_id: session.id, since: session.since });
    /** @type {{interrupted: boolean}} */
    const { interrupted } = await postOnce(path, {}, RETRY_SECONDS);
    showSuccess(interrupted ? "Interrupted" : "The turn had ended already");
  };
  const resume = () => postOnce(sessionPath(session, "resume"));
  const isEnabled = isReachable(session);
  const draw = () =>
    element(
      "div",
      { class: "activity" },
      stateBadge(session),
      ageLabel(session.changed_at),
      isEnabled && session.state === "working" && actionButton("Interrupt", interrupt, "small"),
      isEnabled && canResume && actionButton("Resume", resume, "small primary"),
    );
  return {
    key: "activity",
    version: [stateOf(session), session.changed_at, session.target, isEnabled],
    draw,
  };
}

/**
 * @param {AbortSignal} signal
 * @param {() => Session} current
 */
function markTurnsSeen(signal, current) {
  let marked = "";
  const mark = () => {
    const session = current();
    if (!session.unread || marked === session.changed_at || !isLooking() || !isReachable(session)) return;
    marked = session.changed_at;
    // If this fails, the session only stays marked as finished.
    request(sessionPath(session, "seen"), { body: {} }).catch(() => {});
  };
  overviewChanges.follow(signal, mark);
  presenceChanges.follow(signal, mark);
}

/**
 * @param {AbortSignal} signal
 * @param {Session} first The session as it is now.
 * @param {string} tab
 * @param {URLSearchParams} query
 */
function sessionContent(signal, first, tab, query) {
  let latest = first;
  const current = () => {
    latest = findSession(first.id) ?? latest;
    return latest;
  };
  const activity = element("div");
  overviewChanges.follow(signal, () => updateChildren(activity, [activityLine(current())]));
  const dock = element(
    "div",
    { class: "dock", tabindex: -1 },
    dialogCard(signal, current, tab === ""),
    activity,
  );
  if (tab === "changes") {
    const { panel, actions } = reviewTab(signal, current);
    dock.append(actions);
    return [panel, dock];
  }
  markTurnsSeen(signal, current);
  const panel = tab === "screen" ? screenTab(signal, current) : conversationTab(signal, current, query);
  dock.append(
    mayWrite() ? composer(signal, current) : element("p", { class: "muted" }, "This device can only read."),
  );
  return [panel, dock];
}

/**
 * @param {AbortSignal} signal
 * @param {number} id
 * @param {URLSearchParams} query A search's hit has the session's `name`, by which its records are still found.
 */
function missingSession(signal, id, query) {
  const name = query.get("name");
  if (name && query.has("conversation"))
    return [conversationTab(signal, () => ({ id, shown_name: name, target: name }), query)];
  const words = "Its agent has exited, or it was removed, as after a merge.";
  const back = element("a", { class: "button", href: "#/" }, "All sessions");
  const content = [
    mergeStatus(signal, id),
    emptyState("sessions", "This session is gone", words, back),
    messagesOutsideConversation(signal, id),
  ];
  return [element("div", { class: "panel" }, element("div", { class: "column" }, content))];
}

/**
 * @param {AbortSignal} signal
 * @param {number} id
 * @param {string | undefined} wantedTab
 * @param {URLSearchParams} query
 */
export function sessionView(signal, id, wantedTab, query) {
  const tab = TABS.find(([path]) => path === wantedTab)?.[0] ?? "";
  const title = element("h1", { tabindex: -1 }, withInvisibleShown(query.get("name") ?? "Session"));
  const summary = element("div", { class: "summary" });
  const links = TABS.map(([path, label, picture]) => {
    const href = `#/sessions/${id}${path && `/${path}`}`;
    return element("a", { href, "aria-current": path === tab && "page" }, icon(picture), label);
  });
  const back = element("a", { href: "#/", class: "back" }, icon("back"), "Sessions");
  const body = element("div", { class: "session-body" });

  /** @type {"loading" | "present" | "missing" | null} */
  let shown = null;
  let contentLifetime = new AbortController();
  overviewChanges.follow(signal, () => {
    const session = findReachableSession(id);
    if (session) title.textContent = withInvisibleShown(session.shown_name);
    const canStop = session?.state !== "exited" && session && isReachable(session);
    updateChildren(summary, [
      session && { key: "state", version: stateOf(session), draw: () => stateBadge(session) },
      session && { key: "facts", version: shownState(session), draw: () => sessionFacts(session) },
      canStop && {
        key: "stop",
        draw: () => actionButton("Stop", () => confirmStop(requireSession(session)), "small stop"),
      },
    ]);
    // The details come with an overview that was asked for after this view opened, and so is current.
    const isCertainlyMissing = overview.details?.id === id || overview.connection === "offline";
    const wanted = session ? "present" : isCertainlyMissing && overview.sessions ? "missing" : "loading";
    if (wanted === shown) return;
    shown = wanted;
    contentLifetime.abort();
    contentLifetime = new AbortController();
    const contentSignal = AbortSignal.any([signal, contentLifetime.signal]);
    if (session) fill(body, sessionContent(contentSignal, session, tab, query));
    else
      fill(
        body,
        wanted === "missing" ? missingSession(contentSignal, id, query) : loadingState("the session"),
      );
  });

  return element(
    "div",
    { class: "session" },
    element("header", {}, title, summary),
    element("nav", { class: "tabs tab-bar", "aria-label": "Session" }, back, links),
    body,
  );
}
