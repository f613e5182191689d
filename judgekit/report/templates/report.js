// Filters and choosers. The page reads whole without them.
"use strict";

function made(tag, parent, properties = {}) {
  return parent.appendChild(Object.assign(document.createElement(tag), properties));
}

function parse(example) {
  const dormant = example.querySelector(":scope > noscript");
  if (dormant) dormant.outerHTML = dormant.textContent;
}

function fill(example) {
  parse(example);
  for (const link of example.querySelectorAll("a.elsewhere:not(.in-print)")) {
    const home = document.querySelector(link.hash);
    parse(home);
    const copy = home.querySelector(`#${link.dataset.text}`).cloneNode(true);
    copy.removeAttribute("id");
    // On paper a shared text stands once.
    copy.classList.add("unprinted");
    link.classList.add("in-print");
    link.after(copy);
  }
}

const ESCAPED = { "&lt;": "<", "&gt;": ">", "&amp;": "&", "&quot;": '"', "&#34;": '"', "&#39;": "'", "&#x27;": "'", "&nbsp;": " " };

// Parsing thousands of examples would take long, so their tags are only cut out.
function wordsOf(html) {
  return html.replace(/(?:<[^>]*>)+/g, "").replace(/&[#\w]+;/g, (name) => ESCAPED[name] ?? name).toLowerCase();
}

// An example's words, with those of the texts that it shares with an earlier one.
function searchable(items) {
  const shared = new Map();
  return items.map((item) => {
    const html = item.querySelector(":scope > noscript")?.textContent ?? item.innerHTML;
    const parts = html.split(/(?=<p class="title">|<table class="readings">)/).map((part) => {
      const key = part.match(/^<p[^<]*<\/p>\s*<[^>]* (?:id|data-text)="([^"]+)"/)?.[1];
      const words = shared.get(key) ?? wordsOf(part);
      if (key) shared.set(key, words);
      return words;
    });
    return [item.firstElementChild.textContent.toLowerCase(), ...parts];
  });
}

function addChoosers(list) {
  const items = [...list.querySelectorAll("[data-facets]")];
  const facets = items.map((item) => JSON.parse(item.dataset.facets));
  const isSearched = "search" in list.dataset;
  const bar = Object.assign(document.createElement("div"), { className: "choosers" });
  const choosers = [];
  for (const name of new Set(facets.flatMap(Object.keys))) {
    const values = [...new Set(facets.flatMap((own) => own[name] ?? []))];
    if (values.length < 2) continue;
    const select = made("select", made("label", bar, { textContent: `${name} ` }), { name });
    // A list of examples begins with all of them. Of tables, one is shown at a time.
    if (isSearched || name === "judge") made("option", select, { value: "", textContent: "any" });
    for (const value of values) made("option", select, { value, textContent: value });
    if (!isSearched) select.value = values[0];
    choosers.push(select);
  }
  const search = isSearched && made("input", made("label", bar, { textContent: "search " }), { type: "search" });
  const count = made("output", bar);
  let words;
  function choose() {
    const wanted = search ? search.value.trim().toLowerCase() : "";
    if (wanted) words ??= searchable(items);
    items.forEach((item, at) => {
      const fits = choosers.every(({ name, value }) => !value || (facets[at][name] ?? [value]).includes(value));
      item.classList.toggle("unchosen", !fits || Boolean(wanted && !words[at].some((text) => text.includes(wanted))));
    });
    if (isSearched) count.value = `${list.querySelectorAll(".example:not(.unchosen)").length} of ${items.length}`;
  }
  bar.addEventListener("input", choose);
  list.before(bar);
  choose();
}

document.querySelectorAll(".choosing").forEach(addChoosers);
document.addEventListener("toggle", ({ target }) => target.open && target.matches(".example") && fill(target), true);

let opened = [];
addEventListener("beforeprint", () => {
  opened = [...document.querySelectorAll("details:not([open], .unprinted)")];
  for (const part of opened) {
    if (part.matches(".example")) fill(part);
    part.open = true;
  }
});
addEventListener("afterprint", () => opened.forEach((part) => (part.open = false)));
