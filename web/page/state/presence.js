// Whether a person is looking at the page. While one is, pushes wait and finished turns count as seen.

import { Changes } from "../lib/waiting.js";

/** A window that is left open on a desk must not keep pushes away from a phone. */
const AWAY_AFTER = 60_000;

export const presenceChanges = new Changes();
let isActive = false;
let awayTimer = 0;

export function isLooking() {
  return isActive && !document.hidden;
}

/** @param {boolean} active */
function setActive(active) {
  const hasChanged = active !== isActive;
  isActive = active;
  if (hasChanged) presenceChanges.announce();
}

function noteActivity() {
  clearTimeout(awayTimer);
  awayTimer = setTimeout(() => setActive(false), AWAY_AFTER);
  setActive(true);
}

for (const event of ["pointerdown", "pointermove", "keydown", "wheel"]) {
  addEventListener(event, noteActivity, { capture: true, passive: true });
}
addEventListener("visibilitychange", () => {
  noteActivity();
  presenceChanges.announce();
});
noteActivity();
