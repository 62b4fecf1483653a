// The frame of the app: the navigation, the connection's state, and the view that the address names.

import { element, fill, updateChildren } from "../lib/dom.js";
import { announce, announcements, showError, toasts } from "../lib/feedback.js";
import { capitalized, clockTime } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { ApiError } from "../state/api.js";
import { runOutbox } from "../state/outbox.js";
import {
  followOverview,
  needsAttention,
  overview,
  overviewChanges,
  setOpenSession,
} from "../state/overview.js";
import { jobsView } from "./jobs.js";
import { scheduledView } from "./scheduled.js";
import { searchView } from "./search.js";
import { sessionView } from "./session/session.js";
import { sessionList } from "./session-list.js";
import { usageView } from "./usage.js";

/**
 * @typedef {object} Section
 * @property {string} path
 * @property {string} label
 * @property {import("../lib/icons.js").IconName} picture
 * @property {(signal: AbortSignal, query: URLSearchParams) => HTMLElement} [view]
 */

/** @type {Section[]} */
const SECTIONS = [
  { path: "", label: "Sessions", picture: "sessions" },
  { path: "jobs", label: "Jobs", picture: "jobs", view: jobsView },
  { path: "scheduled", label: "Scheduled", picture: "clock", view: scheduledView },
  { path: "usage", label: "Usage", picture: "usage", view: usageView },
  { path: "search", label: "Search", picture: "search", view: searchView },
];

/** Reads an address such as `#/sessions/3/screen` or `#/search?q=login`. */
function currentRoute() {
  const [path = "", query] = location.hash.split(/\?(.*)/);
  const [, first, id, tab] = path.split("/");
  const sessionId = first === "sessions" && /^\d{1,15}$/.test(id ?? "") ? Number(id) : null;
  const section = SECTIONS.find((section) => section.path === first);
  return { section, sessionId, tab, query: new URLSearchParams(query) };
}

/** @param {AbortSignal} signal */
function offlineBanner(signal) {
  const holder = element("div", { class: "connection", role: "status" });
  overviewChanges.follow(signal, () => {
    const { connection, error, sessions, at } = overview;
    const cause = error instanceof ApiError ? `${capitalized(error.message)}.` : "No connection to ackmux.";
    const words = `${cause} ${sessions ? `Last updated at ${clockTime(at)}. ` : ""}Trying again…`;
    const draw = () => element("p", {}, icon("alert"), words);
    updateChildren(holder, [connection === "offline" && { key: words, draw }]);
  });
  return holder;
}

/** @type {Set<number>} */
let needing = new Set();

/** Puts the number of sessions that need a person into the title, and on the home screen's icon. */
function showCount() {
  const sessions = overview.sessions?.filter(needsAttention) ?? [];
  for (const session of sessions) if (!needing.has(session.id)) announce(`${session.shown_name} needs you`);
  if (sessions.length !== needing.size) navigator.setAppBadge?.(sessions.length).catch(() => {});
  needing = new Set(sessions.map((session) => session.id));
  const { section, sessionId } = currentRoute();
  const session = overview.sessions?.find((session) => session.id === sessionId);
  const place = session?.shown_name ?? (section?.view && section.label);
  document.title = `${needing.size ? `(${needing.size}) ` : ""}${place ? `${place} · ` : ""}ackmux`;
}

/** @param {AbortSignal} signal */
export function app(signal) {
  const links = SECTIONS.map(({ path, label, picture }) =>
    element("a", { href: `#/${path}` }, icon(picture), label),
  );
  const logo = element("img", { src: "/icon.svg", alt: "", width: 32, height: 32 });
  const list = sessionList(signal);
  const view = element("div", { class: "view" });
  const frame = element(
    "div",
    { class: "app" },
    offlineBanner(signal),
    element("nav", { class: "sections tab-bar", "aria-label": "Sections" }, logo, links),
    element("main", {}, list.node, view),
    toasts,
    announcements,
  );

  let viewLifetime = new AbortController();
  function showRoute() {
    viewLifetime.abort();
    viewLifetime = new AbortController();
    const viewSignal = AbortSignal.any([signal, viewLifetime.signal]);
    const { section, sessionId, tab, query } = currentRoute();
    setOpenSession(sessionId);
    list.select(sessionId);
    frame.dataset.shows = sessionId !== null ? "session" : section?.view ? "section" : "list";
    links.forEach((link, index) => {
      link.ariaCurrent = SECTIONS[index] === (section ?? SECTIONS[0]) ? "page" : null;
    });
    fill(
      view,
      sessionId !== null
        ? sessionView(viewSignal, sessionId, tab, query)
        : section?.view?.(viewSignal, query),
    );
    showCount();
  }

  function navigate() {
    const cameFromTab = document.activeElement?.closest(".tabs");
    showRoute();
    // The focus moves to the new view, so that a keyboard and a screen reader continue there.
    const start = view.querySelector(cameFromTab ? ".tabs [aria-current]" : "[autofocus]");
    const target = start ?? view.querySelector("h1") ?? list.node.querySelector("h1");
    if (target instanceof HTMLElement) target.focus({ preventScroll: true });
  }

  addEventListener("hashchange", navigate, { signal });
  showRoute();
  overviewChanges.follow(signal, showCount);
  followOverview(signal);
  runOutbox(signal).catch(showError);
  return frame;
}
