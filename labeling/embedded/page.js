// One annotator's way through a queue, and back through their own labels.

import "./keys.js";
import * as drafts from "./drafts.js";
import { ask, asResult, fromResult } from "./server.js";
import * as view from "./view.js";

const { BLANK, form, part } = view;
const IDLE_MS = 10 * 60_000; // After this long without a key, a scroll or the mouse, nobody reads.
const POLL_MS = 10_000;
const ROUND_IS_OVER = 410;

let me, project, queueId;
let fresh = null; // The new item that this page holds: { task, ticket, data, saved, seconds }.
let shown = null; // That, or an earlier label: { id, version, data, saved, seconds }.
let place = 0; // In project.history. One past its end is the new item.
let steps = 0;
let since = 0;
let lastInput = Date.now();

const isIdle = () => Date.now() - lastInput > IDLE_MS;
const isChanged = () => JSON.stringify(view.entered()) !== JSON.stringify(shown.saved);
const seconds = () => shown.seconds + (document.hidden ? 0 : (Date.now() - since) / 1000);
const storedAs = ({ id, version, result }) => ({ id, version, saved: fromResult(result) });
const earlierLabel = (said) => ({ ...storedAs(said), data: said.data, seconds: said.lead_time ?? 0 });

// One step at a time, so that a second key press cannot land on the item after. Keys are ignored
// meanwhile, so a step must not wait for anything once it has shown its result.
async function step(action) {
  if (form.inert) return;
  form.inert = true;
  steps += 1;
  try {
    await action();
  } finally {
    form.inert = false;
  }
}

// A request about this queue. If its round is over, the page leaves and no answer comes.
async function askInRound(method, path, body) {
  const answer = await ask(method, path, body);
  if (answer.status !== ROUND_IS_OVER) return answer;
  shown = null;
  location.replace("{prefix}/label/?restarted");
  return new Promise(() => {});
}

function show(item) {
  if (shown) shown.seconds = seconds();
  [shown, since] = [item, Date.now()];
  if (item) {
    view.showTexts(item.data);
    view.enter(drafts.read(me.email, item) ?? item.saved);
  }
  showControls();
}

function showControls() {
  part("previous").disabled = place === 0;
  part("following").disabled = part("newest").disabled = place === project.history.length;
  part("submit").disabled = part("skip").disabled = part("raw").disabled = !shown;
  if (!shown) return;
  part("submit").firstChild.textContent = shown.id ? "Save" : "Submit";
  part("skip").firstChild.textContent = shown.saved.label ? "Withdraw" : "Skip";
  part("skip").disabled = Boolean(shown.id) && !shown.saved.label;
  const which = `Your item ${place + 1} of ${project.history.length}`;
  if (!shown.id) view.say("");
  else if (isChanged()) view.say("Not saved. Ctrl+Enter saves this change.", true);
  else view.say(`${which}: ${shown.saved.label ? "saved" : "skipped"}.`);
}

function edited() {
  part("failures").hidden = view.entered().label !== "invalid";
  const correcting = shown.id && { queue: queueId, id: shown.id };
  if (isChanged()) drafts.keep(me.email, shown, view.entered(), correcting);
  else drafts.forget(me.email, shown);
  showControls();
}

function discardChange() {
  view.enter(shown.saved);
  edited();
}

// The next item. Where there is none, the end of the queue tells of the person's other queues.
async function askForNew() {
  const answer = await askInRound("GET", `projects/${queueId}/next`);
  if (answer.status === 404) await refreshQueues();
  return answer;
}

const showNew = async () => showAnswer(await askForNew());

function showAnswer({ ok, status, said, detail }) {
  place = project.history.length;
  view.showProgress(said.progress);
  if (!ok) fresh = null;
  else if (fresh?.ticket !== said.ticket) {
    fresh = { task: said.id, data: said.data, ticket: said.ticket, saved: BLANK, seconds: 0 };
  }
  show(fresh);
  if (ok) return;
  const other = me.queues.find((queue) => queue.id !== queueId && queue.left);
  if (status !== 404) view.showEnd(`${detail} What you submitted is saved. This page keeps trying.`, other);
  else if (said.progress.held) {
    view.showEnd(`Colleagues are reading what is left (${said.progress.held}). An item that they leave comes to you here within minutes.`, other);
  } else if (other) view.showEnd("You have finished this queue, and another has work for you.", other);
  else view.showEnd("Nothing is left for you. Thank you. New items will appear here.");
}

async function refreshQueues() {
  const mine = await ask("GET", "judgekit/queues");
  if (!mine.ok) return;
  me = mine.said;
  view.showQueues(me, queueId);
}

// This is no step, since nobody pressed anything. It gives way to any step that begins meanwhile.
async function poll() {
  if (isIdle() || form.inert) return; // A page that nobody watches takes no item.
  const before = steps;
  if (shown) {
    await refreshQueues();
    // A queue leaves the list when its round ends, which only a request about it tells.
    if (!me.queues.some((queue) => queue.id === queueId)) await askInRound("GET", `judgekit/queues/${queueId}`);
    return;
  }
  const answer = await askForNew();
  if (steps === before && !shown) showAnswer(answer);
}

async function moveTo(wanted) {
  if (shown?.id && isChanged()) {
    if (!(await view.confirmed("Your change is not saved. Discard it?", "Discard"))) return;
    discardChange();
  }
  if (wanted === project.history.length) return showNew();
  const { ok, said, detail } = await askInRound("GET", `annotations/${project.history[wanted]}`);
  if (!ok) return view.say(detail, true);
  place = wanted;
  show(earlierLabel(said));
}

async function send(isSkip) {
  const values = isSkip ? { ...BLANK, note: form.note.value } : view.entered();
  if (!isSkip && !values.label) return view.say(project.missing_label, true);
  if (values.label === "invalid" && !values.failure) return view.say("Choose the kind of failure.", true);
  const question = "Withdraw your label? The item then goes to someone else.";
  if (isSkip && shown.saved.label && !(await view.confirmed(question, "Withdraw"))) return;
  const isNew = !shown.id;
  const body = { result: asResult(values), was_cancelled: isSkip, lead_time: seconds() };
  let answer = await store(body);
  while (answer.said.stored) {
    if (!(await mayReplace(answer.said.stored))) return;
    answer = await store(body);
  }
  if (!answer.ok) return tellFailure(answer);
  drafts.forget(me.email, shown);
  addToHistory(answer.said.id);
  if (isNew) return showNew();
  Object.assign(shown, storedAs(answer.said));
  view.showProgress(answer.said.progress);
  discardChange();
}

function store(body) {
  view.say("Saving…");
  return shown.id
    ? askInRound("PATCH", `annotations/${shown.id}`, { ...body, version: shown.version })
    : askInRound("POST", `tasks/${shown.task}/annotations`, { ...body, ticket: shown.ticket });
}

function addToHistory(id) {
  if (!project.history.includes(id)) project.history.push(id);
  place = project.history.indexOf(id);
}

// The server has an answer that this page has not seen. What is entered becomes a change to it.
function mayReplace(stored) {
  Object.assign(shown, storedAs(stored));
  if (fresh === shown) fresh = null;
  addToHistory(stored.id);
  edited();
  const earlier = view.described(shown.saved);
  return view.confirmed(`You have already answered this item, perhaps in another tab: ${earlier}. Replace that answer?`, "Replace");
}

async function tellFailure({ status, detail }) {
  const mayPass = [0, 401].includes(status) || status >= 500;
  if (mayPass) return view.say(`Not saved. ${detail} Your label and note are kept: send them again.`, true);
  if (shown.id && status === 409) discardChange();
  view.say(`Not saved. ${detail}`, true);
  if (!shown.id && (await view.confirmed(`Not saved. ${detail}`, "Go to the next item"))) await showNew();
}

// A correction that the browser has and the server lacks, as { queue, item }.
async function unsavedCorrection() {
  for (const { queue, id, token } of drafts.corrections(me.email)) {
    const { ok, said } = await ask("GET", `annotations/${id}`);
    if (!ok || said.data.item !== token) continue; // Its round is over, or it is another study's.
    const item = earlierLabel(said);
    const draft = drafts.read(me.email, item);
    if (Object.keys(BLANK).some((name) => draft[name] !== item.saved[name])) return { queue, item };
    drafts.forget(me.email, item); // It was saved, and only the answer was lost.
  }
}

function showCorrection(item) {
  addToHistory(item.id);
  show(item);
  view.say("Not saved. You changed this earlier, but the old answer still counts. Ctrl+Enter saves the change.", true);
}

async function keepHold() {
  if (!fresh || isIdle()) return;
  const before = steps;
  const { said } = await askInRound("POST", `judgekit/holds/${fresh.task}`, {});
  if (steps === before && !form.inert) view.showProgress(said.progress);
}

function noticeInput() {
  const wasIdle = isIdle();
  lastInput = Date.now();
  if (wasIdle) keepHold();
}

function listen() {
  form.addEventListener("input", edited);
  form.addEventListener("click", (event) => event.target.type === "radio" && view.focusReading());
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    step(() => send(false));
  });
  part("skip").onclick = () => step(() => send(true));
  part("previous").onclick = () => step(() => moveTo(place - 1));
  part("following").onclick = () => step(() => moveTo(place + 1));
  part("newest").onclick = () => step(() => moveTo(project.history.length));
  part("open-guide").onclick = () => view.opened(part("guide"));
  part("raw").onclick = () => view.switchRaw(shown.data);
  for (const name of ["keydown", "pointermove", "pointerdown", "wheel"]) {
    addEventListener(name, noticeInput, { capture: true, passive: true });
  }
  document.addEventListener("visibilitychange", () => {
    if (shown && document.hidden) shown.seconds += (Date.now() - since) / 1000;
    since = Date.now();
  });
  addEventListener("beforeunload", (event) => shown?.id && isChanged() && event.preventDefault());
  setInterval(keepHold, (project.hold_seconds * 1000) / 6);
  setInterval(poll, POLL_MS);
}

// The queue in the address, or else the first that has work. The server lists the most urgent first.
function usualQueue() {
  const named = Number(/\/label\/(\d+)/.exec(location.pathname)?.[1]);
  return named || (me.queues.find((queue) => queue.left) ?? me.queues[0])?.id;
}

async function start() {
  const mine = await ask("GET", "judgekit/queues");
  let correction;
  if (mine.ok) {
    me = mine.said;
    correction = await unsavedCorrection();
    queueId = correction?.queue ?? usualQueue();
    view.showQueues(me, queueId);
  }
  const found = mine.ok && queueId ? await askInRound("GET", `judgekit/queues/${queueId}`) : mine;
  if (!(found.ok && queueId)) {
    view.showEnd(found.detail ?? "Nothing is queued for you yet. Items will appear here.", me?.queues.find((queue) => queue.left));
    return setTimeout(start, POLL_MS);
  }
  project = found.said;
  view.showRubric(project);
  view.showProgress(project.progress);
  const guideKey = `guide ${me.email} ${project.title}`;
  const isRestarted = location.search === "?restarted";
  part("restarted").hidden = !isRestarted;
  if (isRestarted || !localStorage.getItem(guideKey)) await view.opened(part("guide"));
  localStorage.setItem(guideKey, "read");
  if (isRestarted) history.replaceState(null, "", location.pathname);
  listen();
  if (correction) showCorrection(correction.item);
  else await step(showNew);
}

part("theme").onclick = view.switchTheme;
start();
