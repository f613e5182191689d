// What is on the screen. The HTML that it shows was escaped by judgekit when it was queued.

export const part = (id) => document.getElementById(id);
export const form = part("deciding");
export const BLANK = { label: "", failure: "", note: "" };

export function showRubric(project) {
  part("question").innerHTML = project.question;
  part("criterion").innerHTML = project.criterion;
  part("rubric").innerHTML = project.guide;
  showChoices(part("labels"), "label", project.labels);
  showChoices(part("failures"), "failure", project.failures);
}

function showChoices(parent, name, choices) {
  for (const { value, html, hotkey } of choices) {
    const row = parent.appendChild(document.createElement("label"));
    row.innerHTML = `<input type="radio" name="${name}"> <span>${html}</span>`;
    row.firstChild.value = value;
    if (hotkey) {
      row.firstChild.dataset.key = hotkey;
      row.appendChild(document.createElement("kbd")).textContent = hotkey.toUpperCase();
    }
  }
}

function linkTo(queue, text) {
  const link = document.createElement("a");
  link.href = `{prefix}/label/${queue.id}`;
  link.textContent = text;
  return link;
}

// A poll that finds nothing new must not take a link from under the mouse or the focus.
function replaceIfChanged(parent, ...children) {
  const draft = parent.cloneNode();
  draft.append(...children);
  if (!draft.isEqualNode(parent)) parent.replaceChildren(...draft.childNodes);
}

export function showQueues({ email, queues }, current) {
  part("sign-out").title = email;
  const links = queues.map((queue) => {
    const link = linkTo(queue, queue.id === current ? queue.name : `${queue.name} (${queue.left} left)`);
    link.ariaCurrent = queue.id === current ? "page" : null;
    return link;
  });
  replaceIfChanged(part("queues"), ...links);
}

export function showProgress(progress) {
  if (progress) part("progress").textContent = `${progress.done} done, ${progress.left} left for you`;
}

export const focusReading = () => part("reading").focus({ preventScroll: true });

// The long text scrolls: a pair of outputs, or the passages if there are some, or else the output.
function fillPanes(data) {
  const [anchor, reading] = [part("anchor"), part("reading")];
  anchor.innerHTML = data.given + data.output;
  const pair = anchor.querySelector(".jk-pair");
  const long = anchor.querySelector(".jk-context") ?? anchor.querySelector(".jk-output");
  reading.replaceChildren(...(pair ? [pair] : [long.previousElementSibling, long]));
  part("item").dataset.isPair = Boolean(pair);
  if (part("raw").ariaPressed === "true") {
    reading.innerHTML = '<h4>Raw text</h4><div class="jk-text jk-raw"></div>';
    reading.lastChild.textContent = data.raw;
  }
  focusReading();
}

// A formula or table that is too wide for the first pane puts that pane above the other. So does a
// pair, which needs the whole width.
function fitPanes() {
  part("item").classList.remove("stacked");
  const parts = [...part("anchor").querySelectorAll(".jk-text, math")];
  const isTooWide = parts.some((one) => one.clientWidth && one.scrollWidth > one.clientWidth + 1);
  part("item").classList.toggle("stacked", isTooWide || part("item").dataset.isPair === "true");
}

let left = null; // Where the reader was before the last switch of the raw text, and where it put them.

export function showTexts(data) {
  part("item").hidden = false;
  part("end").hidden = true;
  fillPanes(data);
  fitPanes();
  part("anchor").scrollTop = part("reading").scrollTop = document.scrollingElement.scrollTop = 0;
  left = null;
}

// The two texts differ in length, so the reader stays at the same share of the way. Someone who
// switches back without scrolling is exactly where they were.
export function switchRaw(data) {
  const pane = getComputedStyle(part("reading")).overflowY === "visible" ? document.scrollingElement : part("reading");
  const range = () => Math.max(pane.scrollHeight - pane.clientHeight, 1);
  const [from, share, anchorTop] = [pane.scrollTop, pane.scrollTop / range(), part("anchor").scrollTop];
  part("raw").ariaPressed = part("raw").ariaPressed !== "true";
  fillPanes(data);
  part("anchor").scrollTop = anchorTop;
  pane.scrollTop = left?.to === from ? left.from : share * range();
  left = { from, to: pane.scrollTop };
}

// `other` is another queue that has work, if there is one. Enter goes there.
export function showEnd(text, other) {
  part("item").hidden = true;
  part("end").hidden = false;
  replaceIfChanged(part("end"), text, ...(other ? [linkTo(other, `Go to ${other.name} (${other.left} left)`)] : []));
  if (!document.activeElement.closest("header, dialog[open]")) part("end").querySelector("a")?.focus();
  part("anchor").replaceChildren();
  part("reading").replaceChildren();
}

// An answer in the words that the form has for it.
export function described({ label, failure, note }) {
  const chosen = [...form.querySelectorAll("input")].filter((radio) => radio.value === { label, failure }[radio.name]);
  const words = chosen.map((radio) => radio.nextElementSibling.textContent.replace(/\.$/, "")).join(", ");
  return (words || "skipped") + (note ? `, with the note “${note}”` : "");
}

export function say(text, isAlarm = false) {
  part("state").textContent = text;
  part("state").classList.toggle("alarm", isAlarm);
}

export function entered() {
  const values = new FormData(form);
  const label = values.get("label") ?? "";
  const failure = label === "invalid" ? (values.get("failure") ?? "") : "";
  return { label, failure, note: form.note.value };
}

export function enter(values) {
  for (const radio of form.querySelectorAll("input")) radio.checked = values[radio.name] === radio.value;
  form.note.value = values.note;
  part("failures").hidden = values.label !== "invalid";
}

// Gives the value of the button that was pressed. The dialog's own close event comes too late for
// that, after keys that were meant for the page.
export function opened(dialog) {
  dialog.showModal();
  return new Promise((resolve) => {
    function finish(event, value = "") {
      event.preventDefault();
      dialog.onclose = null;
      dialog.close();
      focusReading();
      resolve(value);
    }
    dialog.onsubmit = (event) => finish(event, event.submitter.value);
    dialog.onkeydown = (event) => event.key === "Escape" && finish(event);
    dialog.onclose = (event) => dialog.open || finish(event); // As by a phone's back button.
  });
}

export async function confirmed(question, verb) {
  const dialog = part("asking");
  dialog.querySelector("p").textContent = question;
  dialog.querySelector(".main").textContent = verb;
  return (await opened(dialog)) === "yes";
}

export function switchTheme() {
  const system = matchMedia("(prefers-color-scheme: dark)").matches ? "dark" : "light";
  localStorage.theme = (localStorage.theme ?? system) === "dark" ? "light" : "dark";
  document.documentElement.style.colorScheme = localStorage.theme;
}

document.documentElement.style.colorScheme = localStorage.theme ?? "";
addEventListener("resize", fitPanes);
