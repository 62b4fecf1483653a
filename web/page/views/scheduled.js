// The messages that wait for their time, and the schedules that repeat one.

import { element } from "../lib/dom.js";
import { actionButton } from "../lib/feedback.js";
import { clockTime, counted, timeZone } from "../lib/format.js";
import { openForm } from "../lib/modal.js";
import { badge, dropDown, emptyState, field, literalInput } from "../lib/widgets.js";
import { postOnce, request, withQuery } from "../state/api.js";
import { mayWrite } from "../state/device.js";
import { findSession } from "../state/overview.js";
import { cachedText } from "../state/texts.js";
import { listPage, sessionLink, sessionMenu } from "./list-page.js";
import { cancelMessage } from "./session/receipt.js";

/**
 * @typedef {object} Planned A scheduled message or a schedule.
 * @property {string} id
 * @property {string} session
 * @property {number} sessionId
 * @property {string} text
 * @property {Timestamp} nextAt
 * @property {string} recurrence
 * @property {() => Promise<unknown>} cancel
 */

/** @param {() => Promise<void>} refresh */
function openScheduleForm(refresh) {
  const { menu, chosen } = sessionMenu();
  const text = element("textarea", { rows: 3, required: true });
  const kind = dropDown([
    ["once", "Once"],
    ["every", "At an interval"],
    ["cron", "By a cron line"],
  ]);
  const at = element("input", { type: "datetime-local", required: true });
  const minutes = element("input", { type: "number", min: 1, value: 60, required: true });
  const cron = literalInput({ required: true, placeholder: "30 9 * * mon-fri" });
  const inputs = [at, minutes, cron];
  const fields = [
    field("Time", at),
    field("Minutes between messages", minutes),
    field("Cron line", cron, `In ${timeZone()}.`),
  ];
  const showChosenField = () => {
    inputs.forEach((input, index) => {
      input.disabled = index !== kind.selectedIndex;
      fields[index]?.toggleAttribute("hidden", input.disabled);
    });
  };
  kind.addEventListener("change", showChosenField);
  showChosenField();

  const submit = async () => {
    const { id, target, socket } = chosen();
    const message = { target, text: text.value };
    if (kind.value === "once") {
      if (new Date(at.value) < new Date()) throw new Error("that time has passed");
      await postOnce(withQuery("/messages", { socket }), {
        ...message,
        session_id: id,
        at: new Date(at.value),
      });
    } else {
      const recurrence =
        kind.value === "cron"
          ? { cron: cron.value, zone: timeZone() }
          : { every_seconds: minutes.valueAsNumber * 60 };
      await postOnce(withQuery("/schedules", { socket }), { ...message, ...recurrence });
    }
    refresh();
  };
  const content = [field("Session", menu), field("Message", text), field("When", kind), ...fields];
  openForm({ title: "Schedule a message", content, action: "Schedule", submit });
}

/** @param {number} seconds */
function interval(seconds) {
  if (seconds % 3600 === 0) return counted(seconds / 3600, "hour");
  return seconds % 60 === 0 ? counted(seconds / 60, "minute") : counted(seconds, "second");
}

/**
 * @param {AbortSignal} signal
 * @returns {Promise<Planned[]>}
 */
async function fetchPlanned(signal) {
  /** @type {Schedule[]} */
  const schedules = await request("/schedules", { signal });
  /** @type {Receipt[]} */
  const pending = await request("/messages", { signal });
  const messages = pending.filter((receipt) => receipt.reason === "scheduled");
  /** @type {Planned[]} */
  const once = [];
  for (const { id, session, session_id, due_at } of messages) {
    once.push({
      id,
      session,
      sessionId: session_id,
      text: await cachedText(`/messages/${id}/text`),
      nextAt: due_at ?? "",
      recurrence: "Once",
      cancel: () => cancelMessage(id),
    });
  }
  const repeating = schedules.map(({ id, session, session_id, text, next_at, every_seconds, cron, zone }) => {
    const recurrence = every_seconds
      ? `Every ${interval(every_seconds)}`
      : `${cron}${zone ? ` (${zone})` : ""}`;
    const cancel = () => request(`/schedules/${id}`, { method: "DELETE" });
    return { id, session, sessionId: session_id, text, nextAt: next_at, recurrence, cancel };
  });
  return [...once, ...repeating].sort((one, other) => Date.parse(one.nextAt) - Date.parse(other.nextAt));
}

/** @param {AbortSignal} signal */
export function scheduledView(signal) {
  /** @param {() => Promise<void>} refresh */
  const fetchCards = async (refresh) =>
    (await fetchPlanned(signal)).map(({ id, session, sessionId, text, nextAt, recurrence, cancel }) => {
      const excerpt = () => element("p", { class: "excerpt" }, text.slice(0, 1000));
      const confirmRemoval = () => {
        const submit = () => cancel().then(refresh);
        openForm({
          title: `Remove this message to ${session}?`,
          content: [excerpt()],
          action: "Remove",
          isDestructive: true,
          submit,
        });
      };
      const draw = () =>
        element(
          "li",
          { class: "card" },
          element(
            "div",
            { class: "card-title" },
            sessionLink(session, sessionId),
            badge(recurrence, "neutral"),
          ),
          excerpt(),
          element(
            "div",
            { class: "facts" },
            element("span", {}, `Next: ${clockTime(nextAt)}`),
            mayWrite() && actionButton("Remove", confirmRemoval, "small"),
          ),
        );
      return { key: id, version: [session, nextAt, Boolean(findSession(sessionId))], draw };
    });
  const empty = () =>
    emptyState("clock", "Nothing is scheduled", "A message can go at a later time, or again and again.");
  return listPage(signal, {
    title: "Scheduled",
    action: "Schedule a message",
    add: openScheduleForm,
    fetchCards,
    empty,
  });
}
