// Reads the lines of a unified diff.

/**
 * @typedef {object} DiffLine
 * @property {"added" | "deleted" | "unchanged" | "hunk"} kind A `hunk` line begins a group of changes.
 * @property {number} number The line's number in the new file, or for a deleted line in the old one.
 * @property {string} text
 */

/**
 * @param {string} patch
 * @returns {DiffLine[]}
 */
export function diffLines(patch) {
  /** @type {DiffLine[]} */
  const lines = [];
  let [oldNumber, newNumber, isInHunk] = [0, 0, false];
  for (const row of patch.replace(/\n$/, "").split("\n")) {
    const header = row.match(/^@@ -(\d+)(?:,\d+)? \+(\d+)/);
    const text = row.slice(1).replace(/\r$/, "");
    if (header) {
      [oldNumber, newNumber, isInHunk] = [Number(header[1]), Number(header[2]), true];
      lines.push({ kind: "hunk", number: newNumber, text: row.trimEnd() });
    } else if (row.startsWith("diff ")) {
      isInHunk = false;
    } else if (!isInHunk || row.startsWith("\\")) {
      // A file's header, or the note that a file has no final newline.
    } else if (row.startsWith("+")) {
      lines.push({ kind: "added", number: newNumber++, text });
    } else if (row.startsWith("-")) {
      lines.push({ kind: "deleted", number: oldNumber++, text });
    } else {
      oldNumber++;
      lines.push({ kind: "unchanged", number: newNumber++, text });
    }
  }
  return lines;
}
