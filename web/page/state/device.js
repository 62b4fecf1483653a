// This browser's key. It is kept in localStorage and not in a cookie, because a browser would send a
// cookie to every other server on localhost too.

import { load, save } from "../lib/storage.js";

/** @typedef {{device: Device, key: string}} Pairing */

const STORAGE_KEY = "pairing";
const unpairings = new EventTarget();

/** @returns {Pairing | null} */
export function pairedDevice() {
  return load(STORAGE_KEY);
}

/** @param {Pairing} pairing */
export function rememberPairing(pairing) {
  save(STORAGE_KEY, pairing);
}

/** The daemon enforces this. The page only leaves out the controls that would be refused. */
export function mayWrite() {
  return pairedDevice()?.device.access === "full";
}

/**
 * Forgets a key that the daemon has refused, unless another tab has replaced that key already.
 * @param {string | undefined} key
 */
export function forgetKey(key) {
  const current = pairedDevice();
  if (current && current.key !== key) return;
  save(STORAGE_KEY, null);
  unpairings.dispatchEvent(new Event("unpaired"));
}

/** @param {() => void} listener */
export function onUnpaired(listener) {
  unpairings.addEventListener("unpaired", listener);
}
