// The form that starts an agent.

import { element } from "../lib/dom.js";
import { showError } from "../lib/feedback.js";
import { lastPart } from "../lib/format.js";
import { openForm } from "../lib/modal.js";
import { load, save } from "../lib/storage.js";
import { checkboxField, dropDown, field, literalInput } from "../lib/widgets.js";
import { postOnce, request } from "../state/api.js";

const OTHER_FOLDER = "";
const PROMPT_KEY = "draft of a first prompt";

export async function openNewSessionForm() {
  /** @type {SpawnChoices} */
  const { projects, agents } = await request("/spawn-choices");
  if (agents.length === 0) {
    throw new Error(
      "no agent is on the daemon's PATH. Install one, or name its `command` under [agents.NAME]",
    );
  }
  /** @type {[string, string][]} */
  const known = projects.map(({ folder }) => [folder, `${lastPart(folder)} (${folder})`]);
  const project = dropDown([...known, [OTHER_FOLDER, "Another folder…"]]);
  const folder = literalInput({ pattern: "/.*", required: true });
  const folderField = field("Folder", folder, "An absolute path on the agents' machine.");
  const agent = dropDown(agents.map((name) => [name, name]));
  const name = literalInput({ required: true, maxlength: "256", placeholder: "fix-login" });
  const hasWorktree = element("input", { type: "checkbox" });
  const branch = literalInput({ placeholder: "The same as the name" });
  const branchField = field("Branch", branch);
  const trust = element("input", { type: "checkbox" });
  const prompt = element("textarea", { rows: 3 }, load(PROMPT_KEY));
  prompt.addEventListener("input", () => save(PROMPT_KEY, prompt.value));

  const showBranch = () => {
    branchField.hidden = !hasWorktree.checked;
  };
  const applyProject = () => {
    const chosen = projects.find(({ folder }) => folder === project.value);
    folderField.hidden = folder.disabled = Boolean(chosen);
    hasWorktree.disabled = chosen?.is_repository === false;
    hasWorktree.checked = chosen?.is_repository === true;
    if (chosen?.agent && agents.includes(chosen.agent)) agent.value = chosen.agent;
    showBranch();
  };
  project.addEventListener("change", applyProject);
  hasWorktree.addEventListener("change", showBranch);
  applyProject();

  async function submit() {
    const sessionName = name.value.trim();
    /** @type {{id: number, warnings: string[]}} */
    const started = await postOnce("/sessions", {
      name: sessionName,
      agent: agent.value,
      cwd: project.value || folder.value,
      worktree: hasWorktree.checked ? branch.value.trim() || sessionName.replaceAll(/\s+/g, "-") : null,
      prompt: prompt.value.trim() ? prompt.value : null,
      trust: trust.checked,
    });
    save(PROMPT_KEY, null);
    started.warnings.forEach(showError);
    location.hash = `/sessions/${started.id}`;
  }

  const content = [
    field("Project", project),
    folderField,
    element("div", { class: "side-by-side" }, field("Name", name), field("Agent", agent)),
    checkboxField(hasWorktree, "Give it a git worktree of its own"),
    branchField,
    field("First prompt", prompt),
    checkboxField(trust, "Answer yes if the agent asks whether to trust the folder"),
  ];
  openForm({ title: "Start an agent", content, action: "Start", submit });
}
