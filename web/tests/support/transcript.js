// Makes a long conversation without a model.

import { randomUUID } from "node:crypto";
import { appendFileSync } from "node:fs";
import { jsonLines } from "./rig.js";

/** Appends turns to a Claude Code transcript, as copies of its first prompt and answer with new texts. */
export function addTurns(file, count, answerOf = (turn) => `answer ${turn}`) {
  const records = jsonLines(file);
  const [prompt, answer] = ["user", "assistant"].map((type) =>
    records.find((record) => record.type === type),
  );
  const copy = (record, content, turn) => {
    const message = { ...record.message, id: record.message.id && randomUUID(), content };
    return `${JSON.stringify({ ...record, uuid: randomUUID(), timestamp: new Date(Date.parse(record.timestamp) + 1 + turn), message })}\n`;
  };
  const turn = (_, index) =>
    copy(prompt, `prompt ${index}`, index) + copy(answer, [{ type: "text", text: answerOf(index) }], index);
  appendFileSync(file, Array.from({ length: count }, turn).join(""));
}
