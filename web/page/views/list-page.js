// The parts that the pages for jobs and for scheduled messages share.

import { element, updateChildren } from "../lib/dom.js";
import { actionButton } from "../lib/feedback.js";
import { withInvisibleShown } from "../lib/format.js";
import { icon } from "../lib/icons.js";
import { pause, repeat } from "../lib/waiting.js";
import { dropDown, errorState, loadingState } from "../lib/widgets.js";
import { NoAnswer } from "../state/api.js";
import { mayWrite } from "../state/device.js";
import { findSession, overview, requireSession } from "../state/overview.js";

/** @typedef {import("../lib/dom.js").Item} Item */

const REFRESH_MILLISECONDS = 2000;

/**
 * A page whose cards are fetched again every few seconds, and after each of its actions.
 * @param {AbortSignal} signal
 * @param {object} page
 * @param {string} page.title
 * @param {string} page.action The label of the button that adds an item.
 * @param {(refresh: () => Promise<void>) => void} page.add
 * @param {(refresh: () => Promise<void>) => Promise<Item[]>} page.fetchCards
 * @param {() => HTMLElement} page.empty
 */
export function listPage(signal, { title, action, add, fetchCards, empty }) {
  const cards = element("ul", { class: "cards" });
  const notes = element("div");
  updateChildren(notes, [{ key: "loading", draw: () => loadingState("the list") }]);
  let requests = 0;
  async function refresh() {
    const own = ++requests;
    const items = await fetchCards(refresh);
    if (own !== requests) return;
    updateChildren(cards, items);
    updateChildren(notes, [items.length === 0 && { key: "empty", draw: empty }]);
  }
  /** @param {unknown} error */
  const showFailure = (error) => {
    // The banner at the top says that the connection is lost, so the cards can stay.
    if (error instanceof NoAnswer && cards.firstChild) return;
    updateChildren(notes, [{ key: String(error), draw: () => errorState(error) }]);
  };
  repeat(signal, () => refresh().then(() => pause(REFRESH_MILLISECONDS)), showFailure);
  const button = actionButton(action, () => add(refresh), "primary main-action");
  button.prepend(icon("plus"));
  const header = element("header", {}, element("h1", { tabindex: -1 }, title), mayWrite() && button);
  return element("div", { class: "page" }, header, notes, cards);
}

/**
 * A session's name, as a link while the session exists.
 * @param {string} name
 * @param {number | null} id
 */
export function sessionLink(name, id) {
  const href = id !== null && findSession(id) && `#/sessions/${id}`;
  return element(href ? "a" : "span", { class: "name", href }, withInvisibleShown(name));
}

/** A menu of the sessions, and a way to read the choice. */
export function sessionMenu() {
  const sessions = overview.sessions ?? [];
  const [first] = sessions;
  if (!first) throw new Error("there is no session yet. Start an agent first");
  const menu = dropDown(sessions.map(({ id, shown_name }) => [String(id), shown_name]));
  return { menu, chosen: () => requireSession(sessions[menu.selectedIndex] ?? first) };
}
