// Tokens and their cost, as a chart by day and as tables by session and by day.

import { element, fill } from "../lib/dom.js";
import { actionButton } from "../lib/feedback.js";
import { cost, counted, dollars, timeZone } from "../lib/format.js";
import { dropDown, emptyState, errorState, loadingState } from "../lib/widgets.js";
import { request, withQuery } from "../state/api.js";
import { sessionLink } from "./list-page.js";

/** This many sessions have a colour of their own in lists.css. The others share one. */
const COLOURS = 5;
const SHORT_DATE = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric" });
const SHORT_NUMBER = new Intl.NumberFormat(undefined, { notation: "compact" });

/**
 * The local midnights of the last `count` days, oldest first.
 * @param {number} count
 */
function lastDays(count) {
  const now = new Date();
  return Array.from(
    { length: count },
    (_, index) => new Date(now.getFullYear(), now.getMonth(), now.getDate() - count + 1 + index),
  );
}

/** @param {Date} day */
function isoDate(day) {
  return [day.getFullYear(), day.getMonth() + 1, day.getDate()]
    .map((part) => String(part).padStart(2, "0"))
    .join("-");
}

/** @param {UsageRow[]} rows */
function sumOf(rows) {
  const sum = (/** @type {(row: UsageRow) => number} */ part) =>
    rows.reduce((total, row) => total + part(row), 0);
  return {
    priced_cost_usd: sum((row) => row.priced_cost_usd),
    unpriced_models: [...new Set(rows.flatMap((row) => row.unpriced_models))],
    requests: sum((row) => row.requests),
    tokens: sum(
      (row) => row.input_tokens + row.output_tokens + row.cache_read_tokens + row.cache_write_tokens,
    ),
  };
}

/**
 * The rows of each session, with the most costly session first.
 * @param {UsageRow[]} rows
 */
function bySession(rows) {
  const groups = [...Map.groupBy(rows, (row) => row.session_id)];
  const sessions = groups.map(([id, own]) => ({
    id,
    name: own[0]?.session ?? "No session",
    sum: sumOf(own),
  }));
  return sessions.sort((one, other) => other.sum.priced_cost_usd - one.sum.priced_cost_usd);
}

/**
 * One stacked bar for each day. The table by day has the same figures for a screen reader.
 * @param {{day: Date, rows: UsageRow[]}[]} days
 * @param {(sessionId: number | null) => number} colourOf
 */
function chart(days, colourOf) {
  const highest = Math.max(...days.map(({ rows }) => sumOf(rows).priced_cost_usd));
  const bars = days.map(({ day, rows }) => {
    const parts = rows.toSorted((one, other) => colourOf(one.session_id) - colourOf(other.session_id));
    const segments = parts.map((row) => {
      const title = `${SHORT_DATE.format(day)}, ${row.session}: ${cost(row)}`;
      const segment = element("span", { class: `series-${colourOf(row.session_id)}`, title });
      segment.style.height = `${(100 * row.priced_cost_usd) / (highest || 1)}%`;
      return segment;
    });
    return element("div", {}, segments);
  });
  const dates = [days.at(0), days.at(-1)].map(
    (end) => end && element("span", {}, SHORT_DATE.format(end.day)),
  );
  return element(
    "div",
    {
      class: "chart",
      role: "img",
      "aria-label": `Cost by day and session. The highest day has ${dollars(highest)}.`,
    },
    element(
      "div",
      { class: "scale" },
      [highest, highest / 2, 0].map((amount) => element("span", {}, dollars(amount))),
    ),
    element("div", { class: "bars" }, bars),
    element("div", { class: "dates" }, dates),
  );
}

/**
 * @param {string} heading
 * @param {{label: Child[], sum: ReturnType<typeof sumOf>}[]} rows
 */
function table(heading, rows) {
  const head = [heading, "Requests", "Tokens", "Cost"].map((words) => element("th", { scope: "col" }, words));
  const body = rows.map(({ label, sum }) => {
    const figures = [sum.requests.toLocaleString(), SHORT_NUMBER.format(sum.tokens), cost(sum)];
    return element(
      "tr",
      {},
      element("th", { scope: "row" }, label),
      figures.map((figure) => element("td", {}, figure)),
    );
  });
  return element(
    "div",
    { class: "card" },
    element("table", { class: "figures" }, element("tr", {}, head), body),
  );
}

/**
 * @param {UsageReport} report
 * @param {Date[]} dates
 */
function drawReport({ rows, prices_date, agents_without_usage }, dates) {
  const total = sumOf(rows);
  const notes = [
    total.unpriced_models.length > 0 && `There is no price for ${total.unpriced_models.join(", ")}.`,
    agents_without_usage.length > 0 && `The records of ${agents_without_usage.join(", ")} hold no usage.`,
    `Costs are estimates for this host's sessions, at the API prices of ${prices_date} or your own.`,
  ];
  const footnote = element("p", { class: "muted" }, notes.filter(Boolean).join(" "));
  if (rows.length === 0)
    return [
      emptyState("usage", "No usage in this period", "The figures come from the agents' own records."),
      footnote,
    ];
  const sessions = bySession(rows);
  const ranks = new Map(sessions.map(({ id }, index) => [id, Math.min(index, COLOURS)]));
  const colourOf = (/** @type {number | null} */ id) => ranks.get(id) ?? COLOURS;
  const rowsByDay = Map.groupBy(rows, (row) => row.day);
  const days = dates.map((day) => ({ day, rows: rowsByDay.get(isoDate(day)) ?? [] }));
  const headline = element(
    "p",
    { class: "total" },
    element("strong", {}, cost(total)),
    ` for ${counted(total.requests, "request")}`,
  );
  const swatch = (/** @type {number | null} */ id) =>
    element("span", { class: `swatch series-${colourOf(id)}` });
  const usedDays = days.filter(({ rows }) => rows.length > 0).reverse();
  return [
    element("div", { class: "card" }, headline, total.priced_cost_usd > 0 && chart(days, colourOf)),
    table(
      "Session",
      sessions.map(({ id, name, sum }) => ({ label: [swatch(id), sessionLink(name, id)], sum })),
    ),
    table(
      "Day",
      usedDays.map(({ day, rows }) => ({ label: [SHORT_DATE.format(day)], sum: sumOf(rows) })),
    ),
    footnote,
  ];
}

/** @param {AbortSignal} signal */
export function usageView(signal) {
  const period = dropDown([7, 30, 90].map((days) => [String(days), `Last ${days} days`]));
  period.ariaLabel = "Period";
  const content = element("div", { class: "stack" });
  async function show() {
    const chosen = period.value;
    const dates = lastDays(Number(chosen));
    fill(content, loadingState("the usage"));
    try {
      const query = { by: "day_and_session", since: dates[0]?.toISOString(), zone: timeZone() };
      /** @type {UsageReport} */
      const report = await request(withQuery("/usage", query), { signal });
      if (period.value === chosen) fill(content, drawReport(report, dates));
    } catch (error) {
      fill(content, errorState(error, actionButton("Try again", show)));
    }
  }
  period.addEventListener("change", show);
  show();
  return element(
    "div",
    { class: "page" },
    element("header", {}, element("h1", { tabindex: -1 }, "Usage"), period),
    content,
  );
}
