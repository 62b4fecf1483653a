// Builds and updates elements. Text only ever becomes a text node, and is never parsed as markup.

/**
 * Creates an element. A property named `onEVENT` adds a listener, and any other sets an attribute.
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {Record<string, string | number | boolean | null | undefined | ((event: any) => unknown)>} properties
 * @param {(Child | Child[])[]} children
 * @returns {HTMLElementTagNameMap[Tag]}
 */
export function element(tag, properties = {}, ...children) {
  const node = document.createElement(tag);
  for (const [name, value] of Object.entries(properties)) {
    if (typeof value === "function") node.addEventListener(name.slice(2), value);
    else if (value === true) node.setAttribute(name, "");
    else if (value !== false && value != null) node.setAttribute(name, String(value));
  }
  return fill(node, ...children);
}

/**
 * Replaces an element's children, and leaves out those that are empty.
 * @template {Element} Parent
 * @param {Parent} parent
 * @param {(Child | Child[])[]} children
 */
export function fill(parent, ...children) {
  if (parent.firstChild) parent.replaceChildren();
  for (const child of children.flat()) if (child) parent.append(child);
  return parent;
}

/**
 * @typedef {object} Item
 * @property {string | number} key Identifies the item from one update to the next.
 * @property {unknown} [version] The item is drawn again when the JSON of this value changes.
 * @property {() => Element} draw
 */

/** @type {WeakMap<Element, Map<string | number, {version: string, node: Element}>>} */
const drawnItems = new WeakMap();
const FOCUSABLE = "a[href], button, summary, input, textarea";

/**
 * Makes an element's children match `items`. An unchanged item keeps its element, so that an update
 * does not disturb the focus, a selection or a press. An item whose key repeats is shown once.
 * @param {Element} parent
 * @param {(Item | null | undefined | false)[]} items
 */
export function updateChildren(parent, items) {
  const before = drawnItems.get(parent);
  /** @type {NonNullable<typeof before>} */
  const now = new Map();
  const focused = document.activeElement;
  /** @type {Element | null | undefined} */
  let nextFocus = focused;
  for (const item of items) {
    if (!item || now.has(item.key)) continue;
    const version = JSON.stringify(item.version) ?? "";
    const old = before?.get(item.key);
    const node = old?.version === version ? old.node : item.draw();
    if (old && old.node !== node && old.node.contains(focused)) {
      // Only a control with the same words takes over, so that a key press cannot hit another action.
      const controls = [...node.querySelectorAll(FOCUSABLE)];
      nextFocus = controls.find((control) => isSameControl(control, focused));
    }
    now.set(item.key, { version, node });
  }
  for (const [key, { node }] of before ?? []) if (now.get(key)?.node !== node) node.remove();
  let position = parent.firstElementChild;
  for (const { node } of now.values()) {
    if (node === position) position = position.nextElementSibling;
    else parent.insertBefore(node, position);
  }
  drawnItems.set(parent, now);
  // The keyboard must not fall back to the top of the page when its control goes.
  if (!nextFocus?.isConnected) nextFocus = parent.closest("[tabindex]");
  if (nextFocus instanceof HTMLElement && nextFocus !== document.activeElement) {
    nextFocus.focus({ preventScroll: true });
  }
}

/**
 * @param {Element} control
 * @param {Element | null} other
 */
function isSameControl(control, other) {
  const identity = (/** @type {Element} */ node) => node.getAttribute("href") ?? node.textContent;
  return other?.tagName === control.tagName && identity(other) === identity(control);
}

/** @type {WeakMap<Element, () => void>} */
const onNear = new WeakMap();
const nearScreen = new IntersectionObserver(
  (changes) => {
    for (const { target } of changes.filter((change) => change.isIntersecting)) {
      nearScreen.unobserve(target);
      onNear.get(target)?.();
    }
  },
  // Safari lacks `scrollMargin`, and so waits until the element is on the screen.
  /** @type {IntersectionObserverInit} */ ({ rootMargin: "600px", scrollMargin: "600px" }),
);

/**
 * Calls `action` once, when the element is on the screen or about to be scrolled onto it.
 * @param {Element} node
 * @param {() => void} action
 */
export function whenNearScreen(node, action) {
  onNear.set(node, action);
  nearScreen.observe(node);
}
