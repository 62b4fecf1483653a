// The screen tab: the pane as tmux shows it, in its colours.

import { element, fill } from "../../lib/dom.js";
import { load, save } from "../../lib/storage.js";
import { repeat } from "../../lib/waiting.js";
import { checkboxField, emptyState, errorState, loadingState } from "../../lib/widgets.js";
import { request, sessionPath } from "../../state/api.js";
import { messagesOutsideConversation } from "./messages.js";

/** The terminal's first 16 colours, chosen to be readable on the screen's dark background. */
const BASIC_COLOURS = (
  "#3b4045 #f2777a #8fce8f #e8c268 #7fb0f0 #d49be0 #6fcfcf #d8dcdf " +
  "#8b949b #ff9a9c #aee6ae #ffdd8a #a5c9ff #e8bdf2 #9ae8e8 #ffffff"
).split(" ");
const WRAP_KEY = "wrap the screen";
/** A busy agent redraws many times a second, which a phone's battery and connection need not follow. */
const FRAME_MILLISECONDS = 100;

/**
 * After the basic colours, a terminal has a cube of 6 by 6 by 6 colours, and then 24 greys.
 * @param {TerminalColour} colour
 * @returns {string}
 */
function cssColour(colour) {
  if (typeof colour !== "number") return `rgb(${colour.join(" ")})`;
  if (colour >= 232) return `rgb(${`${8 + (colour - 232) * 10} `.repeat(3)})`;
  /** @param {number} step */
  const level = (step) => {
    const index = Math.floor((colour - 16) / step) % 6;
    return index && 55 + index * 40;
  };
  return BASIC_COLOURS[colour] ?? cssColour([level(36), level(6), level(1)]);
}

/** @param {ScreenRun} run */
function drawRun({ text, foreground, background, effects }) {
  const span = element("span", { class: effects.join(" ") }, text);
  const colours = [
    foreground === undefined ? "var(--screen-text)" : cssColour(foreground),
    background === undefined ? "var(--screen)" : cssColour(background),
  ];
  const [color, backgroundColor] = effects.includes("reversed") ? colours.reverse() : colours;
  Object.assign(span.style, { color, backgroundColor });
  return span;
}

/** @param {ScreenRun[]} runs */
function drawLine(runs) {
  // A rule across a wide pane would wrap into several lines, so it is cut off instead.
  const isRule = /^[\s\u2500-\u259f]*$/.test(runs.map((run) => run.text).join(""));
  return element("span", { class: isRule ? "line rule" : "line" }, runs.map(drawRun), "\n");
}

/**
 * @param {AbortSignal} signal
 * @param {() => Session} session
 */
export function screenTab(signal, session) {
  const wrap = element("input", { type: "checkbox", checked: load(WRAP_KEY) !== false });
  const screen = element("pre", { class: "screen", tabindex: 0, hidden: true });
  const notes = element("div", {}, loadingState("the screen"));
  const applyWrap = () => screen.classList.toggle("wrapped", wrap.checked);
  wrap.addEventListener("change", () => save(WRAP_KEY, applyWrap()));
  applyWrap();
  const messages = messagesOutsideConversation(signal, session().id);
  const content = element(
    "div",
    { class: "column wide" },
    checkboxField(wrap, "Wrap long lines"),
    notes,
    screen,
    messages,
  );
  const panel = element("section", { class: "panel", "aria-label": "Screen" }, content);

  let known = "";
  /** @param {AbortSignal} signal */
  async function showNextFrame(signal) {
    /** @type {{digest: string, lines: ScreenRun[][]}} */
    const { digest, lines } = await request(sessionPath(session(), "screen/styled", { known }), { signal });
    if (digest === known) return;
    const isAtEnd = screen.hidden || panel.scrollHeight - panel.scrollTop - panel.clientHeight < 40;
    known = digest;
    screen.hidden = lines.length === 0;
    fill(screen, lines.map(drawLine));
    fill(
      notes,
      screen.hidden && emptyState("screen", "The screen is empty", "The pane shows nothing, or is gone."),
    );
    if (isAtEnd) panel.scrollTop = panel.scrollHeight;
    await new Promise((resolve) => setTimeout(resolve, FRAME_MILLISECONDS));
  }
  repeat(signal, showNextFrame, (error) => {
    if (known || notes.querySelector(".loading")) fill(notes, errorState(error));
    known = "";
  });
  return panel;
}
