// Follows the daemon's overview of all sessions. Each reply is the whole state and replaces the last
// one, so nothing can be missed or doubled across a lost connection.

import { load, save } from "../lib/storage.js";
import { Changes, pauseBeforeRetry } from "../lib/waiting.js";
import { HOLD_SECONDS, request, withQuery } from "./api.js";
import { pairedDevice } from "./device.js";
import { isLooking, presenceChanges } from "./presence.js";

/** @typedef {{sessions: Session[], at: number}} StoredOverview */
const STORAGE_KEY = "overview";

export const overviewChanges = new Changes();
export const overview = {
  /** @type {"connecting" | "online" | "offline"} */
  connection: "connecting",
  /** @type {unknown} Why the page is offline. */
  error: null,
  /** @type {Session[] | null} Null until the first reply. */
  sessions: null,
  /** @type {SessionDetails | null} */
  details: null,
  /** When the daemon last answered. */
  at: 0,
};

let digest = "";
/** @type {number | null} */
let openSession = null;
let currentRequest = new AbortController();

/** @param {number} id */
export function findSession(id) {
  return overview.sessions?.find((session) => session.id === id);
}

/**
 * The session, if a request for its target would reach it. The target of a session without a name is its
 * pane, in which another agent may run by now.
 * @param {number} id
 */
export function findReachableSession(id) {
  const session = findSession(id);
  if (session?.state !== "exited" || session.origin !== null) return session;
  const isSuccessor = (/** @type {Session} */ other) =>
    other.id > id && other.target === session.target && other.socket === session.socket;
  return overview.sessions?.some(isSuccessor) ? undefined : session;
}

/**
 * The session as it is now, for a form that may have been open while another session took its name.
 * @param {SessionAddress} session
 */
export function requireSession({ id, shown_name }) {
  const session = findReachableSession(id);
  if (!session) throw new Error(`${shown_name} is gone`);
  return session;
}

/** @param {number} id */
export function detailsOf(id) {
  return overview.details?.id === id ? overview.details : null;
}

/** @param {Session} session */
export function needsAttention(session) {
  return session.needs_person || session.lost_messages > 0;
}

/** @param {number | null} id The session whose details are wanted. */
export function setOpenSession(id) {
  if (id === openSession) return;
  openSession = id;
  currentRequest.abort();
}

export function forgetOverview() {
  Object.assign(overview, { connection: "connecting", sessions: null, details: null });
  save(STORAGE_KEY, null);
}

/** Keeps the sessions on the device, so that a message can be written after a reload with no connection. */
function storeOverview() {
  if (overview.sessions && pairedDevice())
    save(STORAGE_KEY, { sessions: overview.sessions, at: overview.at });
}

/** @param {AbortSignal} signal */
async function awaitChange(signal) {
  const known = overview.connection === "online" ? digest : "";
  const query = { known, wait: HOLD_SECONDS, session: openSession, looking: isLooking() };
  /** @returns {Promise<Overview>} */
  const ask = () => request(withQuery("/overview", query), { signal });
  // Hidden tabs take turns, because a browser has only six connections for all of its tabs.
  const takesTurns = document.hidden && known && navigator.locks;
  const reply = await (takesTurns ? navigator.locks.request("hidden-tab", { signal }, ask) : ask());
  overview.at = Date.now();
  if (reply.digest === known) return;
  digest = reply.digest;
  const wasOffline = overview.connection === "offline";
  Object.assign(overview, { connection: "online", sessions: reply.sessions, details: reply.details });
  overviewChanges.announce();
  if (wasOffline) dispatchEvent(new Event("reconnected"));
}

/** @param {unknown} error */
function goOffline(error) {
  /** @type {StoredOverview | null} */
  const stored = overview.sessions ? null : load(STORAGE_KEY);
  Object.assign(overview, { connection: "offline", error, ...stored });
  overviewChanges.announce();
}

/** @param {AbortSignal} signal */
export async function followOverview(signal) {
  const askAgain = () => currentRequest.abort();
  presenceChanges.addEventListener("change", askAgain, { signal });
  addEventListener("offline", askAgain, { signal });
  addEventListener("pagehide", storeOverview, { signal });
  addEventListener("visibilitychange", storeOverview, { signal });
  let failures = 0;
  while (!signal.aborted) {
    currentRequest = new AbortController();
    const current = AbortSignal.any([signal, currentRequest.signal]);
    try {
      await awaitChange(current);
      failures = 0;
    } catch (error) {
      if (current.aborted) continue;
      goOffline(error);
      await pauseBeforeRetry(++failures);
    }
  }
}
