// Pairs this browser, with the code from a link or with one that the person types.

import { element, fill } from "../lib/dom.js";
import { errorState, field, literalInput, withCode } from "../lib/widgets.js";
import { request } from "../state/api.js";
import { pairedDevice, rememberPairing } from "../state/device.js";

/** For example "Safari on iPhone". In each list, the first name that the browser mentions counts. */
function deviceName() {
  /** @param {string[]} names */
  const first = (...names) => names.find((name) => navigator.userAgent.includes(name));
  const browser = first("Firefox", "Edg", "Chrome", "Safari")?.replace("Edg", "Edge") ?? "Browser";
  const system = first("iPhone", "iPad", "Android", "Mac", "Windows", "Linux");
  return system ? `${browser} on ${system}` : browser;
}

/**
 * @param {object} options
 * @param {string} [options.code] The code from the link that has opened the page.
 * @param {string} [options.problem]
 * @param {() => void} options.onDone
 */
export function pairingView({ code, problem, onDone }) {
  const input = literalInput({ required: true, placeholder: "xxxx-xxxx-xxxx-xxxx" });
  const button = element("button", { class: "primary" }, "Pair this device");
  const errors = element("div", {}, problem && errorState(problem));

  /** @param {string} codeOrLink */
  async function pair(codeOrLink) {
    button.disabled = true;
    try {
      const body = { code: codeOrLink.replace(/^.*#pair=/, ""), name: deviceName() };
      rememberPairing(await request("/device/pair", { body }));
      onDone();
    } catch (error) {
      const keep = element(
        "button",
        { type: "button", onclick: onDone },
        "Continue with the earlier pairing",
      );
      fill(errors, errorState(error, pairedDevice() && keep));
    }
    button.disabled = false;
  }

  /** @param {SubmitEvent} event */
  const onsubmit = (event) => {
    event.preventDefault();
    pair(input.value);
  };
  document.title = "Pair this device · ackmux";
  if (code) pair(code);
  return element(
    "main",
    { class: "pairing" },
    element("img", { src: "/icon.svg", alt: "", width: 56, height: 56 }),
    element("h1", {}, "Pair with ackmux"),
    element(
      "p",
      { class: "muted" },
      withCode(
        "Run `ackmux web` where your agents are. Then scan its QR code, open its link, or enter its code here.",
      ),
    ),
    element("form", { onsubmit }, field("Code or link", input), errors, button),
  );
}
