// Requests to the daemon's routes under /v1.

import { pauseBeforeRetry } from "../lib/waiting.js";
import { forgetKey, pairedDevice } from "./device.js";

/** For how many seconds the daemon may wait for a change. Proxies often give up after 30 or 60. */
export const HOLD_SECONDS = 20;
const TIMEOUT_SECONDS = 30;
/** A request gets more time for its body, at this speed. */
const SLOW_BYTES_PER_SECOND = 30_000;

/** The daemon has answered with an error. */
export class ApiError extends Error {
  /**
   * @param {Failure} failure
   * @param {Response} response
   */
  constructor(failure, response) {
    super(failure.message);
    this.kind = failure.kind;
    this.hints = failure.hints;
    this.screen = failure.screen;
    this.status = response.status;
    this.isStillRunning = response.headers.has("retry-after");
  }
}

/** No answer has come from the daemon, so the request may or may not have reached it. */
export class NoAnswer extends Error {
  constructor(message = "ackmux cannot be reached") {
    super(message);
  }
}

/** @typedef {Record<string, string | number | boolean | null | undefined>} Query */

/**
 * @param {string} path
 * @param {Query} query Empty values are left out.
 */
export function withQuery(path, query) {
  const given = Object.entries(query).filter(([, value]) => value != null);
  return `${path}?${new URLSearchParams(given.map(([name, value]) => [name, String(value)]))}`;
}

/**
 * @param {SessionAddress} session
 * @param {string} route
 * @param {Query} [query]
 */
export function sessionPath({ target, socket }, route, query) {
  return withQuery(`/sessions/${encodeURIComponent(target)}/${route}`, { socket, ...query });
}

/**
 * @typedef {object} RequestOptions
 * @property {string} [method] The default is POST with a body, and otherwise GET.
 * @property {object} [body]
 * @property {AbortSignal} [signal]
 * @property {string} [idempotencyKey]
 */

/**
 * @template [Reply=unknown]
 * @param {string} path The part after /v1.
 * @param {RequestOptions} [options]
 * @returns {Promise<Reply>}
 */
export async function request(path, { method, body, signal, idempotencyKey } = {}) {
  const key = pairedDevice()?.key;
  const headers = new Headers(body ? { "content-type": "application/json" } : {});
  if (key) headers.set("authorization", `Bearer ${key}`);
  if (idempotencyKey) headers.set("idempotency-key", idempotencyKey);
  const json = body && JSON.stringify(body);
  const timeout = AbortSignal.timeout(
    Math.ceil(TIMEOUT_SECONDS + (json?.length ?? 0) / SLOW_BYTES_PER_SECOND) * 1000,
  );
  const response = await fetch(`/v1${path}`, {
    method: method ?? (body ? "POST" : "GET"),
    body: json,
    headers,
    signal: signal ? AbortSignal.any([signal, timeout]) : timeout,
    cache: "no-store",
  }).catch(() => null);
  const reply = await response?.json().catch(() => undefined);
  signal?.throwIfAborted();
  if (response?.ok && reply !== undefined) return reply;
  if (response?.status === 413) {
    throw new ApiError(
      { kind: "limit", message: "a proxy has refused this as too large", hints: [] },
      response,
    );
  }
  // Any other body is from a proxy, which says nothing about what the daemon has done.
  if (!response || !reply?.error?.kind) throw new NoAnswer();
  if (response.status === 401) forgetKey(key);
  throw new ApiError(reply.error, response);
}

export function randomId() {
  const bytes = crypto.getRandomValues(new Uint8Array(16));
  return Array.from(bytes, (byte) => (byte % 32).toString(32)).join("");
}

/**
 * Posts a request that must take effect at most once. If no answer comes, the request is repeated with
 * the same Idempotency-Key, which the daemon answers without doing the work again.
 * @template [Reply=unknown]
 * @param {string} path
 * @param {object} [body]
 * @param {number} [seconds] For how long to go on without an answer. Keep this short for an action
 *   that would surprise the person if it took effect late.
 * @returns {Promise<Reply>}
 */
export async function postOnce(path, body = {}, seconds = 60) {
  const idempotencyKey = randomId();
  let deadline = Date.now() + seconds * 1000;
  for (let failures = 1; Date.now() < deadline; failures++) {
    try {
      return await request(path, { body, idempotencyKey });
    } catch (error) {
      if (error instanceof ApiError && error.isStillRunning) deadline = Date.now() + seconds * 1000;
      else if (!(error instanceof NoAnswer)) throw error;
    }
    await pauseBeforeRetry(failures);
  }
  throw new NoAnswer(
    "ackmux did not answer, so this may or may not have been done. Look before you try again.",
  );
}
