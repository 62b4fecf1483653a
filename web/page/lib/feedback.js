// Tells the person how an action went: on the screen, and through a screen reader.

import { element } from "./dom.js";
import { icon } from "./icons.js";
import { errorText } from "./widgets.js";

export const toasts = element("div", { class: "toasts" });
export const announcements = element("div", { class: "visually-hidden", "aria-live": "polite" });

const SHOWN_FOR = 4000;

/** @param {string} words Said by a screen reader, and not shown. */
export function announce(words) {
  const line = announcements.appendChild(element("p", {}, words));
  setTimeout(() => line.remove(), SHOWN_FOR);
}

/** @param {string} words */
export function showSuccess(words) {
  const toast = element("div", { class: "toast good", role: "status" }, icon("check"), words);
  toasts.append(toast);
  setTimeout(() => toast.remove(), SHOWN_FOR);
}

/**
 * An error stays until the person closes it, or has had time to read it and goes on to something else.
 * @param {unknown} error
 */
export function showError(error) {
  const close = { class: "quiet square", "aria-label": "Close", onclick: () => toast.remove() };
  const words = element("div", {}, errorText(error));
  /** @type {HTMLElement} */
  const toast = element(
    "div",
    { class: "toast bad", role: "alert" },
    words,
    element("button", close, icon("close")),
  );
  for (const older of toasts.children) if (older.textContent === toast.textContent) older.remove();
  toasts.append(toast);
  const removeAtNextAction = () => {
    for (const event of ["hashchange", "message-written"])
      addEventListener(event, () => toast.remove(), { once: true });
  };
  setTimeout(removeAtNextAction, SHOWN_FOR);
}

/**
 * A button that ignores presses while its action runs, and shows the action's error.
 * @param {string} label
 * @param {() => unknown} action
 * @param {string} [style]
 */
export function actionButton(label, action, style) {
  const button = element("button", { type: "button", class: style }, label);
  button.addEventListener("click", async () => {
    // `disabled` would take the keyboard's focus off the button.
    if (button.ariaDisabled) return;
    button.ariaDisabled = "true";
    try {
      await action();
    } catch (error) {
      showError(error);
    }
    button.ariaDisabled = null;
  });
  return button;
}

/**
 * Returns nothing without HTTPS or loopback, where a browser gives a page no clipboard.
 * @param {string} text
 * @param {string} style
 */
export function copyButton(text, style) {
  const copy = () => navigator.clipboard.writeText(text).then(() => showSuccess("Copied"));
  return navigator.clipboard && actionButton("Copy", copy, style);
}
