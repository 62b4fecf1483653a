// Turns numbers, times and untrusted text into words.

/**
 * @param {number} count
 * @param {string} noun
 */
export function counted(count, noun) {
  return `${count.toLocaleString()} ${noun}${count === 1 ? "" : "s"}`;
}

/** @param {string} text */
export function capitalized(text) {
  return text.charAt(0).toUpperCase() + text.slice(1);
}

/**
 * The time since `time` in its largest whole unit, such as `5m`.
 * @param {Timestamp} time
 */
export function age(time) {
  const minutes = Math.floor((Date.now() - Date.parse(time)) / 60_000);
  if (minutes < 1) return "now";
  if (minutes < 60) return `${minutes}m`;
  return minutes < 1440 ? `${Math.floor(minutes / 60)}h` : `${Math.floor(minutes / 1440)}d`;
}

const TIME = new Intl.DateTimeFormat(undefined, { timeStyle: "short" });
const DATE_AND_TIME = new Intl.DateTimeFormat(undefined, { dateStyle: "medium", timeStyle: "short" });

/**
 * The time of day, with the date unless it is today.
 * @param {Timestamp | number} time
 */
export function clockTime(time) {
  const date = new Date(time);
  return (date.toDateString() === new Date().toDateString() ? TIME : DATE_AND_TIME).format(date);
}

export function timeZone() {
  return TIME.resolvedOptions().timeZone;
}

/** @param {number} amount */
export function dollars(amount) {
  if (amount === 0 || amount >= 0.1) return `$${amount.toFixed(2)}`;
  return amount >= 0.001 ? `$${amount.toFixed(3)}` : "<$0.001";
}

/**
 * A model without a price never looks free.
 * @param {Pick<Usage, "priced_cost_usd" | "unpriced_models">} usage
 */
export function cost({ priced_cost_usd, unpriced_models }) {
  if (unpriced_models.length === 0) return dollars(priced_cost_usd);
  return priced_cost_usd === 0 ? "unpriced" : `${dollars(priced_cost_usd)}+?`;
}

/** @param {string} path */
export function lastPart(path) {
  return path.split("/").findLast(Boolean) ?? path;
}

/**
 * Shows each character that is invisible or that reorders text as its code, so that a person who
 * approves a command or reads a diff sees all of it.
 * @param {string} text
 */
export function withInvisibleShown(text) {
  return text.replace(/(?![\t\n])[\p{Cf}\p{Cc}]/gu, (character) => {
    const code = character.codePointAt(0) ?? 0;
    return `<U+${code.toString(16).toUpperCase().padStart(4, "0")}>`;
  });
}
