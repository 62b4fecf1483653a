// The text box in which a person writes to a session.

import { element, fill } from "../../lib/dom.js";
import { showError } from "../../lib/feedback.js";
import { icon } from "../../lib/icons.js";
import { checkboxField } from "../../lib/widgets.js";
import { addToOutbox } from "../../state/outbox.js";
import { draftChanges, draftPictures, draftText, saveDraftPictures, saveDraftText } from "./draft.js";
import { checkPictureLimits, preparePicture } from "./pictures.js";

/** @typedef {import("../../state/outbox.js").Picture} Picture */

const MAX_MESSAGE_BYTES = 1 << 20;

/**
 * On a touch screen, Enter starts a new line, because its keyboard has no Shift+Enter.
 * @param {KeyboardEvent} event
 */
function isSendKey({ key, shiftKey, ctrlKey, metaKey, isComposing, keyCode }) {
  // Safari reports the Enter that ends an input method's composition only by this code.
  if (key !== "Enter" || isComposing || keyCode === 229) return false;
  return ctrlKey || metaKey || (!shiftKey && matchMedia("(pointer: fine)").matches);
}

/**
 * @param {Picture} picture
 * @param {() => void} remove
 */
function preview({ name, type, bytes }, remove) {
  const src = URL.createObjectURL(new Blob([bytes], { type }));
  const picture = element("img", { src, alt: "", onload: () => URL.revokeObjectURL(src) });
  const button = { type: "button", class: "preview", "aria-label": `Remove ${name}`, onclick: remove };
  return element("button", button, picture, icon("close"));
}

/**
 * @param {AbortSignal} signal
 * @param {() => Session} session
 */
export function composer(signal, session) {
  const { id, shown_name } = session();
  const label = `Message to ${shown_name}`;
  const box = element("textarea", { rows: 1, "aria-label": label, placeholder: label });
  const isCommand = element("input", { type: "checkbox" });
  const commandChoice = checkboxField(isCommand, "Run it as one of the agent's own commands");
  const previews = element("div", { class: "previews" });
  const chooser = element("input", { type: "file", accept: "image/*", multiple: true, hidden: true });
  /** @type {Picture[]} */
  let pictures = [];
  /** @type {Promise<unknown>} Changes run in turn, so that a send includes a picture that was just added. */
  let lastChange = Promise.resolve();

  /** @param {() => Promise<unknown>} change */
  function inTurn(change) {
    lastChange = lastChange.then(change).catch(showError);
  }

  /** @param {string} text */
  function showText(text) {
    if (box.value !== text) box.value = text;
    commandChoice.hidden = !/^\/[\w:-]+( |$)/.test(text);
    if (commandChoice.hidden) isCommand.checked = false;
    box.style.height = "auto";
    if (text) box.style.height = `${box.scrollHeight}px`;
  }

  /** @param {Picture[]} shown */
  function showPictures(shown) {
    pictures = shown;
    const remove = (/** @type {Picture} */ gone) =>
      setPictures(pictures.filter((picture) => picture !== gone));
    fill(
      previews,
      shown.map((picture) => preview(picture, () => inTurn(() => remove(picture)))),
    );
  }

  /** @param {Picture[]} wanted */
  async function setPictures(wanted) {
    await saveDraftPictures(id, wanted);
    showPictures(wanted);
  }

  /** @param {FileList | null | undefined} files */
  function attach(files) {
    for (const file of files ?? []) {
      inTurn(async () => {
        const wanted = [...pictures, await preparePicture(file)];
        checkPictureLimits(wanted);
        await setPictures(wanted);
      });
    }
  }

  async function send() {
    const text = box.value;
    if (!text.trim() && pictures.length === 0) return;
    if (new Blob([text]).size > MAX_MESSAGE_BYTES)
      throw new Error("a message can have at most 1 MiB of text");
    const asCommand = isCommand.checked;
    showText("");
    try {
      const stored = addToOutbox(session(), text, pictures, asCommand);
      // After a reload at this moment, the text must be in the outbox or in the box, and never in both.
      if (pictures.length === 0) saveDraftText(id, "");
      await stored;
    } catch (error) {
      showText(text + box.value);
      saveDraftText(id, box.value);
      throw error;
    }
    saveDraftText(id, box.value);
    dispatchEvent(new Event("message-written"));
    if (pictures.length > 0) await setPictures([]);
    // The person may have changed the tab meanwhile, and its text box must not keep what was sent.
    if (signal.aborted) draftChanges.announce();
  }

  box.addEventListener("input", () => {
    showText(box.value);
    saveDraftText(id, box.value);
  });
  box.addEventListener("keydown", (event) => {
    if (!isSendKey(event)) return;
    event.preventDefault();
    inTurn(send);
  });
  box.addEventListener("paste", (event) => {
    // A spreadsheet's cells come as text and as a picture, and then the text is meant.
    if (!event.clipboardData?.getData("text/plain")) attach(event.clipboardData?.files);
  });
  box.addEventListener("drop", (event) => {
    if (event.dataTransfer?.files.length) event.preventDefault();
    attach(event.dataTransfer?.files);
  });
  chooser.addEventListener("change", () => {
    attach(chooser.files);
    chooser.value = "";
  });
  draftChanges.follow(signal, () => {
    showText(draftText(id));
    // The box has a height only once it is on the page.
    requestAnimationFrame(() => showText(box.value));
    inTurn(async () => showPictures(await draftPictures(id)));
  });

  /** @param {SubmitEvent} event */
  const onsubmit = (event) => {
    event.preventDefault();
    inTurn(send);
  };
  const attachButton = {
    type: "button",
    class: "quiet square",
    "aria-label": "Attach a picture",
    onclick: () => chooser.click(),
  };
  return element(
    "form",
    { class: "composer", onsubmit },
    previews,
    commandChoice,
    element("button", attachButton, icon("picture")),
    chooser,
    box,
    element("button", { class: "primary square", "aria-label": "Send" }, icon("send")),
  );
}
