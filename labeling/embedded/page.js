// One annotator's way through a queue, and back through their own labels.

import "./keys.js";
import { ask, asResult, fromResult } from "./server.js";
import * as view from "./view.js";

const { BLANK, form, part } = view;
const IDLE_MS = 10 * 60_000; // After this long without a key, a scroll or the mouse, nobody reads.
const POLL_MS = 10_000;

let me, project, queueId;
let fresh = null; // The new item that this page holds.
let shown = null; // That, or an earlier label: { task, data, saved, seconds, id or ticket }.
let place = 0; // In project.history. One past its end is the new item.
let steps = 0;
let since = 0;
let lastInput = Date.now();

const draftKey = (item) => `draft ${me.email} ${item.data.item}`;
const isChanged = () => JSON.stringify(view.entered()) !== JSON.stringify(shown.saved);
const seconds = () => shown.seconds + (document.hidden ? 0 : (Date.now() - since) / 1000);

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

function show(item) {
  if (shown) shown.seconds = seconds();
  [shown, since] = [item, Date.now()];
  part("previous").disabled = place === 0;
  part("following").disabled = place === project.history.length;
  part("submit").disabled = part("skip").disabled = part("raw").disabled = !item;
  if (!item) return;
  view.showTexts(item.data);
  view.enter(JSON.parse(localStorage.getItem(draftKey(item))) ?? item.saved);
  part("submit").firstChild.textContent = item.id ? "Save" : "Submit";
  part("skip").firstChild.textContent = item.saved.label ? "Withdraw" : "Skip";
  part("skip").disabled = Boolean(item.id) && !item.saved.label;
  tellState();
}

function tellState() {
  const which = `Your item ${place + 1} of ${project.history.length}`;
  if (!shown.id) view.say("");
  else if (isChanged()) view.say("Not saved. Ctrl+Enter saves this change.", true);
  else view.say(`${which}: ${shown.saved.label ? "saved" : "skipped"}.`);
}

function edited() {
  part("failures").hidden = view.entered().label !== "invalid";
  if (isChanged()) localStorage.setItem(draftKey(shown), JSON.stringify(view.entered()));
  else localStorage.removeItem(draftKey(shown));
  tellState();
}

const askForNew = () => ask("GET", `projects/${queueId}/next`);
const showNew = async () => showAnswer(await askForNew());

// This is no step, since nobody pressed anything. It gives way to any step that begins meanwhile.
async function lookForWork() {
  if (shown || form.inert || Date.now() - lastInput > IDLE_MS) return;
  const before = steps;
  const answer = await askForNew();
  if (steps === before && !shown) showAnswer(answer);
}

function showAnswer({ ok, status, said, detail }) {
  place = project.history.length;
  view.showProgress(said.progress);
  if (!ok) fresh = null;
  else if (fresh?.ticket !== said.ticket) {
    fresh = { task: said.id, data: said.data, ticket: said.ticket, saved: BLANK, seconds: 0 };
  }
  show(fresh);
  if (ok) return;
  if (status !== 404) view.showEnd(`${detail} What you submitted is saved. This page keeps trying.`);
  else if (said.progress.held) {
    view.showEnd(`Colleagues are reading what is left (${said.progress.held}). An item that they leave comes to you here within minutes.`);
  } else view.showEnd("Nothing is left for you in this queue. Thank you. New items will appear here.");
  ask("GET", "judgekit/queues").then((mine) => mine.ok && view.showQueues(mine.said, queueId));
}

async function move(by) {
  if (shown?.id && isChanged()) {
    if (!(await view.confirmed("Your change is not saved. Discard it?", "Discard"))) return;
    view.enter(shown.saved);
    edited();
  }
  if (place + by === project.history.length) return showNew();
  const { ok, said, detail } = await ask("GET", `annotations/${project.history[place + by]}`);
  if (!ok) return view.say(detail, true);
  place += by;
  show({ id: said.id, data: said.data, saved: fromResult(said.result), seconds: said.lead_time ?? 0 });
}

async function send(isSkip) {
  const values = isSkip ? { ...BLANK, note: form.note.value } : view.entered();
  if (!isSkip && !values.label) return view.say("Choose valid, invalid or cannot tell.", true);
  if (values.label === "invalid" && !values.failure) return view.say("Choose the kind of failure.", true);
  const question = "Withdraw your label? The item then goes to someone else.";
  if (isSkip && shown.saved.label && !(await view.confirmed(question, "Withdraw"))) return;
  view.say("Saving…");
  const body = { result: asResult(values), was_cancelled: isSkip, lead_time: seconds() };
  const { ok, status, said, detail } = shown.id
    ? await ask("PATCH", `annotations/${shown.id}`, body)
    : await ask("POST", `tasks/${shown.task}/annotations`, { ...body, ticket: shown.ticket });
  if (!ok && [403, 409].includes(status) && !shown.id) {
    if (await view.confirmed(`Not saved. ${detail}`, "Go to the next item")) return showNew();
  }
  if (!ok) return view.say(`Not saved. ${detail} Your label and note are kept: send them again.`, true);
  localStorage.removeItem(draftKey(shown));
  if (shown.id) {
    show({ ...shown, saved: fromResult(said.result), seconds: said.lead_time });
    return view.showProgress(said.progress);
  }
  if (!project.history.includes(said.id)) project.history.push(said.id);
  await showNew();
}

async function keepHold() {
  if (!fresh || Date.now() - lastInput > IDLE_MS) return;
  view.showProgress((await ask("POST", `judgekit/holds/${fresh.task}`, {})).said.progress);
}

function noticeInput() {
  const wasIdle = Date.now() - lastInput > IDLE_MS;
  lastInput = Date.now();
  if (wasIdle) keepHold();
}

const showGuide = () => view.opened(part("guide"));

function listen() {
  form.addEventListener("input", edited);
  form.addEventListener("click", (event) => event.target.type === "radio" && part("reading").focus());
  form.addEventListener("submit", (event) => {
    event.preventDefault();
    step(() => send(false));
  });
  part("skip").onclick = () => step(() => send(true));
  part("previous").onclick = () => step(() => move(-1));
  part("following").onclick = () => step(() => move(1));
  part("open-guide").onclick = showGuide;
  part("raw").onclick = () => {
    part("raw").ariaPressed = part("raw").ariaPressed !== "true";
    view.showTexts(shown.data);
  };
  for (const name of ["keydown", "pointermove", "pointerdown", "wheel"]) {
    addEventListener(name, noticeInput, { capture: true, passive: true });
  }
  document.addEventListener("visibilitychange", () => {
    if (shown && document.hidden) shown.seconds += (Date.now() - since) / 1000;
    since = Date.now();
  });
  addEventListener("beforeunload", (event) => shown?.id && isChanged() && event.preventDefault());
  setInterval(keepHold, (project.hold_seconds * 1000) / 6);
  // A page that nobody watches takes no item.
  setInterval(lookForWork, POLL_MS);
}

async function start() {
  const mine = await ask("GET", "judgekit/queues");
  me = mine.said;
  const named = Number(/\/label\/(\d+)/.exec(location.pathname)?.[1]);
  queueId = named || (me.queues?.findLast((queue) => queue.left) ?? me.queues?.[0])?.id;
  if (mine.ok) view.showQueues(me, queueId);
  const found = mine.ok && queueId ? await ask("GET", `judgekit/queues/${queueId}`) : mine;
  if (!(found.ok && queueId)) {
    view.showEnd(found.detail ?? "Nothing is queued for you yet. Items will appear here.");
    return setTimeout(start, POLL_MS);
  }
  project = found.said;
  view.showRubric(project);
  view.showProgress(project.progress);
  const guideKey = `guide ${me.email} ${project.title}`;
  if (!localStorage.getItem(guideKey)) await showGuide();
  localStorage.setItem(guideKey, "read");
  listen();
  await step(showNew);
}

part("theme").onclick = view.switchTheme;
start();
