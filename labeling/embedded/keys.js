// Each key presses something that is on the screen.

import { focusReading, form, part } from "./view.js";

const BUTTONS = { "<": "previous", ",": "previous", ">": "following", ".": "following", c: "newest", r: "raw", g: "open-guide" };

function pressed(event) {
  if (event.ctrlKey || event.metaKey) {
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
  const radio = digit && form.querySelector(`[data-key="${digit}"]`);
  return radio && !form.inert && radio.checkVisibility() && (() => radio.click());
}

document.addEventListener("keydown", (event) => {
  const action = !document.querySelector("dialog[open]") && !event.isComposing && pressed(event);
  if (action) {
    event.preventDefault();
    action();
  }
});
