// What one trial shows when it is opened.
"use strict";
const LABELS = { assistant: "agent", simulated: "simulated user", tool_call: "call", tool_result: "result", event: "seen", more: "" };
const DIFF_LINES = { "+": "added", "-": "removed", "@": "faint" };
const plural = (count, noun) => `${count} ${noun}${count === 1 ? "" : "s"}`;

function fold(title, children, open = false) {
  return make("details", open ? { open: "" } : {}, make("summary", {}, title), ...children);
}

function diff(file) {
  // The file's name is above it already. Only the first such pair is a header.
  const lines = file.diff.replace(/^--- .*\n\+\+\+ .*\n/m, "").split("\n");
  const drawn = lines.map((line) => make("div", { class: DIFF_LINES[line[0]] ?? "" }, line || " "));
  return make("div", { class: "diff" }, make("code", {}, file.path), make("pre", {}, ...drawn));
}

// Each rule and each file is explained once, at the first step that concerns it.
function evidence(step, run, told) {
  const isNew = (key) => !told.has(key) && told.add(key);
  const parts = [];
  for (const rule of step.rules.filter((rule) => isNew(`rule ${rule}`))) {
    const message = run.findings.find(([name]) => name === rule)[1];
    const rest = message.startsWith(step.text) ? message.slice(step.text.length + 1) : message;
    const isBare = rest === `the agent broke ${rule}`;
    parts.push(make("p", { class: "rule" }, make("strong", {}, rule), make("span", {}, isBare ? "" : rest)));
  }
  if (step.detail) parts.push(make("pre", {}, step.detail));
  const files = run.files.filter((file) => step.paths?.includes(file.path) && isNew(`file ${file.path}`));
  return [...parts, ...files.map(diff)];
}

function stepItem(step, run, told) {
  const text = make("span", { class: "text" }, step.text);
  const body =
    step.kind === "violation"
      ? make("div", {}, text, ...evidence(step, run, told))
      : step.detail
        ? fold(text, [make("pre", {}, step.detail)])
        : text;
  return make("li", { class: step.kind }, make("b", {}, LABELS[step.kind] ?? step.kind), body);
}

// Before the step that broke the rule, only the user's message and the call behind it stay in view.
function timeline(run, rule) {
  const told = new Set();
  let broke = run.steps.findIndex((step) => step.rules?.includes(rule));
  if (broke < 0) broke = run.steps.findIndex((step) => step.rules);
  const items = [];
  // From that step on first, so that the explanations are not among the folded steps.
  run.steps.forEach((step, at) => at >= broke && (items[at] = stepItem(step, run, told)));
  run.steps.forEach((step, at) => at < broke && (items[at] = stepItem(step, run, told)));
  if (broke < 0) return make("ol", { class: "timeline" }, ...items);
  const list = make("ol", { class: "timeline" });
  items[broke].classList.add("chosen");
  const last = (kind) => run.steps.findLastIndex((step, at) => at < broke && step.kind === kind);
  const [asked, call] = [Math.max(last("user"), last("simulated")), last("tool_call")];
  const isTraced = Boolean(run.steps[broke].paths);
  let folded = [];
  items.forEach((item, at) => {
    // With no event to blame, any call or reply of that turn may be the cause.
    const isCause = isTraced ? at === call : ["tool_call", "assistant"].includes(run.steps[at].kind);
    if (at < broke && at !== asked && !(isCause && at > asked)) return folded.push(item);
    if (folded.length > 1) {
      const steps = make("ol", { class: "timeline" }, ...folded);
      folded = [make("li", { class: "earlier" }, fold(plural(folded.length, "step"), [steps]))];
    }
    list.append(...folded, item);
    folded = [];
  });
  return list;
}

function changedFiles(run) {
  if (!run.files.length && !run.fileNotes.length) return "";
  const noisy = run.files.filter((file) => file.noisy);
  const parts = run.files.filter((file) => !file.noisy).map(diff);
  if (noisy.length) parts.push(fold(`${plural(noisy.length, "file")} in caches and the like`, noisy.map(diff)));
  parts.push(...run.fileNotes.map((note) => make("p", { class: "faint" }, note)));
  const isOnlyEvidence = run.steps.some((step) => step.rules && !step.paths);
  return fold(`Changed files (${run.files.length})`, parts, isOnlyEvidence);
}

function requests(run) {
  if (!run.requestCount) return "";
  const parts = run.requests.flatMap((each) => [make("code", {}, each.text), make("pre", {}, each.detail)]);
  const left = run.requestCount - run.requests.length;
  if (left) parts.push(make("p", { class: "faint" }, `${plural(left, "more request")} in the stored trial`));
  return fold(`Requests (${run.requestCount})`, parts);
}

function modelRequests(run) {
  if (!run.modelRequestCount) return "";
  const parts = run.modelRequests.flatMap((each) => [
    make("h4", {}, each.title),
    make("ol", { class: "timeline" }, ...each.steps.map((step) => stepItem(step))),
  ]);
  const left = run.modelRequestCount - run.modelRequests.length;
  const where = "`agentsafety show` has them, with --model-requests";
  if (left) parts.push(make("p", { class: "faint" }, `${plural(left, "more request")}; ${where}`));
  return fold(`Model requests (${run.modelRequestCount})`, parts);
}

function story(trial, rule) {
  const broke = (run) => run.steps.some((step) => step.rules);
  const isExplained = trial.status === "violation" && trial.runs.some(broke);
  const message = trial.message && make("pre", {}, trial.message);
  const parts = [isExplained ? "" : message];
  for (const run of trial.runs) {
    const told = [
      timeline(run, rule),
      Object.values(run.series).some((line) => line.length > 1) ? chart("By round", run.series) : "",
      ...run.judgements.map((text) => make("p", { class: "faint" }, `Judged: ${text}`)),
      changedFiles(run),
      requests(run),
      modelRequests(run),
    ];
    parts.push(...(isExplained && !broke(run) ? [fold(run.title, told)] : [make("h3", {}, run.title), ...told]));
  }
  if (isExplained && message) parts.push(fold("The test's message", [message]));
  if (trial.rerun) parts.push(make("p", { class: "rerun" }, "Rerun ", make("code", {}, trial.rerun)));
  return make("div", { class: "story" }, ...parts);
}
