// Each key presses something that is on the screen.

import { focusReading, form, part } from "./view.js";

const BUTTONS = { "<": "previous", ",": "previous", ">": "following", ".": "following", c: "newest", r: "raw", g: "open-guide" };
const SECOND_DIGIT_MS = 1000;
let typed = { digits: "", time: 0 };

// Digits that follow each other quickly make a grade such as 10, if the scale has it.
function radioOf(digit) {
  const time = Date.now();
  const digits = time - typed.time < SECOND_DIGIT_MS ? typed.digits + digit : digit;
  const grade = digits.length > 1 && form.querySelector(`[name=label][value="${digits}"]`);
  typed = { digits: grade ? digits : digit, time };
  return grade || form.querySelector(`[data-key="${digit}"]`);
}

function pressed(event) {
  if (event.ctrlKey || event.metaKey) {
    typed.digits = "";
    const id = event.key === "Enter" ? "submit" : event.code === "Space" ? "skip" : null;
    return id && (() => event.repeat || part(id).click());
  }
  if (event.target === form.note) return event.key === "Escape" && focusReading;
  if (event.altKey) return null;
  const key = event.key.toLowerCase();
  if (key === "n") return () => form.note.focus();
  if (key in BUTTONS) return () => part(BUTTONS[key]).click();
  // By its place, since some keyboards need Shift for a digit.
  const digit = /^Digit(\d)$/.exec(event.code)?.[1] ?? /^\d$/.exec(key)?.[0];
  const radio = digit ? radioOf(digit) : key === "x" && form.querySelector('[data-key="x"]');
  return radio && !form.inert && radio.checkVisibility() && (() => radio.click());
}

document.addEventListener("keydown", (event) => {
  const action = !document.querySelector("dialog[open]") && !event.isComposing && pressed(event);
  if (action) {
    event.preventDefault();
    action();
  }
});
