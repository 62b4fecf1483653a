// The page's icons, as paths on a grid of 24 by 24.

const PATHS = {
  sessions: "M4 5h16v14H4zM8 10l2.5 2L8 14M13 14.5h3",
  jobs: "M4 7l1.5 1.5L8.5 5M4 16l1.5 1.5 3-3.5M12 7h8M12 16h8",
  clock: "M12 4a8 8 0 1 0 0 16 8 8 0 0 0 0-16zM12 8v4l3 2",
  usage: "M6 19v-7M12 19V5M18 19v-10",
  search: "M11 4.5a6.5 6.5 0 1 0 0 13 6.5 6.5 0 0 0 0-13zM16 16l4 4",
  back: "M14 6l-6 6 6 6",
  conversation: "M4 5h16v11H10l-4 4v-4H4z",
  screen: "M3 5h18v11H3zM9 20h6M12 16v4",
  changes: "M12 4v9M7.5 8.5h9M7.5 19h9",
  plus: "M12 5v14M5 12h14",
  send: "M12 19V5M6 11l6-6 6 6",
  down: "M12 5v14M6 13l6 6 6-6",
  picture: "M4 5h16v14H4zM4 16l5-5 4 4 2-2 5 5M15.5 9h.01",
  check: "M5 13l4.5 4.5L19 7",
  alert: "M12 4l9 16H3zM12 10v4M12 17h.01",
  close: "M6 6l12 12M18 6L6 18",
  branch: "M7 4v16M17 6v2c0 5-10 3-10 8",
};

/** @typedef {keyof typeof PATHS} IconName */

/**
 * Screen readers skip an icon, so its button or its neighbour must have the words.
 * @param {IconName} name
 */
export function icon(name) {
  const namespace = "http://www.w3.org/2000/svg";
  const picture = document.createElementNS(namespace, "svg");
  picture.setAttribute("viewBox", "0 0 24 24");
  picture.setAttribute("class", "icon");
  picture.setAttribute("aria-hidden", "true");
  picture.appendChild(document.createElementNS(namespace, "path")).setAttribute("d", PATHS[name]);
  return picture;
}
