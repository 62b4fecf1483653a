// The small parts that several views share.

import { element } from "./dom.js";
import { age, capitalized } from "./format.js";
import { icon } from "./icons.js";

/**
 * @param {string} words
 * @param {Tone} tone
 */
export function badge(words, tone) {
  return element("span", { class: `badge ${tone}` }, words);
}

/**
 * An age that stays current.
 * @param {Timestamp} time
 */
export function ageLabel(time) {
  return element("time", { class: "age", datetime: time }, age(time));
}

setInterval(() => {
  for (const label of document.querySelectorAll("time.age")) {
    label.textContent = age(label.getAttribute("datetime") ?? "");
  }
}, 15_000);

/** @param {{added: number | null, deleted: number | null}} changes */
export function lineCounts({ added, deleted }) {
  return element(
    "span",
    { class: "line-counts" },
    element("span", { class: "added" }, `+${added ?? 0}`),
    " ",
    element("span", { class: "deleted" }, `−${deleted ?? 0}`),
  );
}

/**
 * Shows the parts between backticks as code, as in the daemon's hints.
 * @param {string} text
 */
export function withCode(text) {
  return text.split("`").map((part, index) => (index % 2 ? element("code", {}, part) : part));
}

/**
 * @param {import("./icons.js").IconName} picture
 * @param {string} title
 * @param {string} explanation
 * @param {Child[]} actions
 */
export function emptyState(picture, title, explanation, ...actions) {
  const words = [element("h2", {}, title), element("p", {}, withCode(explanation))];
  return element("div", { class: "empty" }, icon(picture), words, actions);
}

/** @param {string} what */
export function loadingState(what) {
  return element("p", { class: "loading", role: "status" }, `Loading ${what}…`);
}

/**
 * An error's message, with the daemon's hints and the agent's last screen if it has them.
 * @param {unknown} error
 */
export function errorText(error) {
  const { message, hints = [], screen } = /** @type {Partial<Failure>} */ (error ?? {});
  return [
    element("p", {}, withCode(capitalized(message ?? String(error)))),
    ...hints.map((hint) => element("p", { class: "muted" }, withCode(hint))),
    screen && output(screen, "The last screen"),
  ];
}

/**
 * @param {unknown} error
 * @param {Child[]} actions
 */
export function errorState(error, ...actions) {
  return element("div", { class: "callout bad", role: "alert" }, errorText(error), actions);
}

/**
 * A program's output, which can be scrolled with the keyboard.
 * @param {Child | Child[]} text
 * @param {string} label
 */
export function output(text, label) {
  return element("pre", { class: "output", tabindex: 0, role: "group", "aria-label": label }, text);
}

/**
 * @param {string} label
 * @param {HTMLElement} control
 * @param {string} [help]
 */
export function field(label, control, help) {
  const note = help && element("small", { class: "muted" }, withCode(help));
  return element("label", { class: "field" }, element("span", {}, label), control, note);
}

/**
 * @param {HTMLInputElement} box
 * @param {Child[]} label
 */
export function checkboxField(box, ...label) {
  return element("label", { class: "checkbox" }, box, element("span", {}, label));
}

/** @param {[value: string, label: string][]} options */
export function dropDown(options) {
  return element(
    "select",
    {},
    options.map(([value, label]) => element("option", { value }, label)),
  );
}

/**
 * A text field for names and commands, which a phone must not correct.
 * @param {Record<string, string | boolean>} [properties]
 */
export function literalInput(properties) {
  const literal = { autocapitalize: "none", autocomplete: "off", autocorrect: "off", spellcheck: "false" };
  return element("input", { ...literal, ...properties });
}

/**
 * A link to another site. Any address but a web or mail address gives plain text.
 * @param {string} address
 * @param {Child[]} children
 */
export function externalLink(address, ...children) {
  if (!/^(https?|mailto):/.test(address)) return element("span", {}, children);
  return element("a", { href: address, title: address, target: "_blank", rel: "noreferrer" }, children);
}
