// Draws the Markdown that the daemon has parsed. Only the elements named here can come of it.

import { element } from "../../lib/dom.js";
import { externalLink } from "../../lib/widgets.js";
import { codeBlock } from "../code.js";

/** @type {Partial<Record<MarkdownElement["kind"], keyof HTMLElementTagNameMap>>} */
const PLAIN_TAGS = {
  paragraph: "p",
  quote: "blockquote",
  list: "ul",
  item: "li",
  row: "tr",
  cell: "td",
  emphasis: "em",
  strong: "strong",
  strikethrough: "s",
  code: "code",
  rule: "hr",
  line_break: "br",
};

/** @param {MarkdownNode} node */
function childrenOf(node) {
  return typeof node === "string" ? [node] : markdownNodes(node.children);
}

/**
 * @param {MarkdownNode} node
 * @returns {Child}
 */
function draw(node) {
  if (typeof node === "string") return node;
  const { kind, value = "", children } = node;
  switch (kind) {
    case "code_block":
      return codeBlock(value, children.join("").replace(/\n$/, ""));
    case "heading":
      return element(Number(value) <= 2 ? "h2" : "h3", {}, childrenOf(node));
    case "ordered_list":
      return element("ol", { start: value }, childrenOf(node));
    case "link":
      return externalLink(value, ...(children.length > 0 ? childrenOf(node) : [value]));
    case "table_head":
      return element(
        "tr",
        {},
        children.map((cell) => element("th", { scope: "col" }, childrenOf(cell))),
      );
    case "table":
      return element("div", { class: "table", tabindex: 0 }, element("table", {}, childrenOf(node)));
    default:
      return element(PLAIN_TAGS[kind] ?? "span", {}, childrenOf(node));
  }
}

/**
 * @param {MarkdownNode[]} nodes
 * @returns {Child[]}
 */
export function markdownNodes(nodes) {
  return nodes.map(draw);
}
