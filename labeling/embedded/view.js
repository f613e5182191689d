// What is on the screen. The HTML that it shows was escaped by judgekit when it was queued.

export const part = (id) => document.getElementById(id);
export const form = part("deciding");
export const BLANK = { label: "", failure: "", note: "" };

export function showRubric(project) {
  part("question").innerHTML = project.question;
  part("criterion").innerHTML = project.criterion;
  part("rubric").innerHTML = project.guide;
  for (const { value, html, hotkey } of project.failures) {
    const row = part("failures").appendChild(document.createElement("label"));
    row.innerHTML = `<input type="radio" name="failure"> <span>${html}</span>`;
    row.firstChild.value = value;
    if (hotkey) {
      row.firstChild.dataset.key = hotkey;
      row.appendChild(document.createElement("kbd")).textContent = hotkey;
    }
  }
}

export function showQueues({ email, queues }, current) {
  part("account").title = email;
  const links = queues.map(({ id, name, left }) => {
    const link = document.createElement("a");
    link.href = `{prefix}/label/${id}`;
    link.textContent = id === current ? name : `${name} (${left} left)`;
    link.ariaCurrent = id === current ? "page" : null;
    return link;
  });
  part("queues").replaceChildren(...links);
}

export function showProgress(progress) {
  if (progress) part("progress").textContent = `${progress.done} done, ${progress.left} left for you`;
}

// The long text scrolls: the passages if there are some, or else the output.
export function showTexts(data) {
  const [anchor, reading] = [part("anchor"), part("reading")];
  anchor.innerHTML = data.given + data.output;
  const long = anchor.querySelector(".jk-context") ?? anchor.querySelector(".jk-output");
  reading.replaceChildren(long.previousElementSibling, long);
  if (part("raw").ariaPressed === "true") {
    reading.innerHTML = '<h4>Raw text</h4><div class="jk-text jk-raw"></div>';
    reading.lastChild.textContent = data.raw;
  }
  part("item").hidden = false;
  part("end").hidden = true;
  anchor.scrollTop = reading.scrollTop = 0;
  reading.focus();
}

export function showEnd(text) {
  part("item").hidden = true;
  part("end").hidden = false;
  part("end").textContent = text;
  part("anchor").replaceChildren();
  part("reading").replaceChildren();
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
      part("reading").focus({ preventScroll: true });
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
