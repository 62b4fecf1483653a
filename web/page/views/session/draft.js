// The text and the pictures that a person has prepared for a session. They survive a reload.

import { load, save, transaction } from "../../lib/storage.js";
import { Changes } from "../../lib/waiting.js";

/** @typedef {import("../../state/outbox.js").Picture} Picture */

/** Announced when a draft has been changed by anything but its own text box. */
export const draftChanges = new Changes();
addEventListener("storage", ({ key }) => key?.startsWith("draft ") && draftChanges.announce());

/**
 * @param {number} sessionId
 * @returns {string}
 */
export function draftText(sessionId) {
  return load(`draft ${sessionId}`) ?? "";
}

/**
 * @param {number} sessionId
 * @param {string} text
 */
export function saveDraftText(sessionId, text) {
  save(`draft ${sessionId}`, text || null);
}

/**
 * @param {number} sessionId
 * @returns {Promise<Picture[]>}
 */
export async function draftPictures(sessionId) {
  return (await transaction("pictures", (rows) => rows.get(sessionId))) ?? [];
}

/**
 * @param {number} sessionId
 * @param {Picture[]} pictures
 */
export async function saveDraftPictures(sessionId, pictures) {
  if (pictures.length > 0) await transaction("pictures", (rows) => rows.put(pictures, sessionId));
  else await transaction("pictures", (rows) => rows.delete(sessionId));
}

/**
 * Puts a message back into the text box, before whatever is there.
 * @param {number} sessionId
 * @param {string} text
 * @param {Picture[]} pictures
 */
export async function addToDraft(sessionId, text, pictures) {
  saveDraftText(sessionId, [text, draftText(sessionId)].filter(Boolean).join("\n\n"));
  await saveDraftPictures(sessionId, [...pictures, ...(await draftPictures(sessionId))]);
  draftChanges.announce();
}
