// The texts of messages and jobs. They never change, so the page fetches each text once.

import { request } from "./api.js";

/** @type {Map<string, Promise<{text: string}>>} */
const requests = new Map();

/**
 * A failed request is forgotten, so that the next call tries again.
 * @param {string} path A route that returns a `text`.
 */
export async function cachedText(path) {
  const reply = requests.get(path) ?? request(path);
  requests.set(path, reply);
  reply.catch(() => requests.delete(path));
  return (await reply).text;
}
