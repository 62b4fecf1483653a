// A form in front of the page. On a phone it rises from the bottom, within reach of a thumb.

import { element, fill } from "./dom.js";
import { showError } from "./feedback.js";
import { errorState } from "./widgets.js";

/**
 * The form closes when `submit` succeeds. If that fails, the form stays, with its input and the error.
 * @param {object} form
 * @param {string} form.title
 * @param {Child[]} form.content
 * @param {string} form.action The label of the button that submits.
 * @param {() => Promise<unknown>} form.submit
 * @param {boolean} [form.isDestructive]
 */
export function openForm({ title, content, action, submit, isDestructive }) {
  const problem = element("div");
  const confirm = element("button", { class: isDestructive ? "danger" : "primary" }, action);
  const cancel = element("button", { type: "button", onclick: () => modal.close() }, "Cancel");
  /** @param {SubmitEvent} event */
  const onsubmit = async (event) => {
    event.preventDefault();
    if (confirm.ariaDisabled) return;
    confirm.ariaDisabled = "true";
    confirm.classList.add("working");
    // A request that has been sent cannot be cancelled.
    cancel.textContent = "Hide";
    fill(problem);
    try {
      await submit();
      modal.close();
    } catch (error) {
      if (modal.open) fill(problem, errorState(error));
      else showError(error);
    }
    confirm.ariaDisabled = null;
    confirm.classList.remove("working");
    cancel.textContent = "Cancel";
  };
  const buttons = element("div", { class: "buttons" }, cancel, confirm);
  const form = element("form", { onsubmit }, element("h2", {}, title), content, problem, buttons);
  /** @type {HTMLDialogElement} */
  const modal = element("dialog", { "aria-label": title, onclose: () => modal.remove() }, form);
  document.body.append(modal);
  modal.showModal();
}
