// Filters, links into folded parts, and print. The page reads whole without them.
"use strict";

const MAX_PRINTED = 200; // Of the examples that a reader has filtered.

function parse(example) {
  const dormant = example.querySelector(":scope > noscript");
  if (dormant) dormant.outerHTML = dormant.textContent;
}

// Give an example its texts, with copies of those that it shares with an earlier one.
function fill(example) {
  parse(example);
  for (const link of example.querySelectorAll("a.elsewhere")) {
    parse(document.querySelector(link.hash));
    const copy = document.getElementById(link.dataset.text).cloneNode(true);
    copy.removeAttribute("id");
    link.replaceWith(copy);
  }
}

const ESCAPED = { "&lt;": "<", "&gt;": ">", "&amp;": "&", "&quot;": '"', "&#34;": '"', "&#39;": "'", "&#x27;": "'", "&nbsp;": " " };
const OUR_OWN_WORDS = /^<p class="title">[^<]*|<th scope="col">[^<]*|<a class="own-link[^<]*/g;

// Parsing thousands of examples would take long, so their tags are only cut out.
function wordsOf(html) {
  const text = html.replace(OUR_OWN_WORDS, "").replace(/(?:<[^>]*>)+/g, "");
  return text.replace(/&[#\w]+;/g, (name) => ESCAPED[name] ?? name).toLowerCase();
}

// Each example's texts, with those that it shares with an earlier one.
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

// The words of a search, in which a phrase between quotation marks counts as one.
function termsOf(query) {
  const terms = query.toLowerCase().matchAll(/["“]([^"”]+)["”]?|[^\s"“”]+/g);
  return [...terms].map(([word, phrase]) => phrase ?? word);
}

// Say how many examples fit the filters, and have print follow them.
function count(list, bar, examples) {
  const filters = [...bar.querySelectorAll("select, input")].filter(({ value }) => value.trim());
  const chosen = examples.filter((example) => !example.matches(".unchosen"));
  const most = filters.length ? MAX_PRINTED : Number(list.dataset.printed);
  chosen.forEach((example, at) => example.classList.toggle("unprinted", at >= most));
  const [fitting, all] = [chosen, examples].map(({ length }) => length.toLocaleString("en"));
  bar.querySelector("output").value = `${fitting} of ${all}`;
  const named = filters.map(({ name, value }) => `${name}: ${value}`).join("; ");
  const sentences = [filters.length ? `${fitting} of the ${all} examples fit the filters (${named}).` : `The list has ${all} examples.`];
  if (chosen.length > most) sentences.push(`Print has the first ${most}, and any that were opened. The others are in report.html.`);
  list.nextElementSibling.textContent = sentences.join(" ");
}

function addChoosers(list) {
  const bar = list.previousElementSibling;
  const items = [...list.querySelectorAll("[data-facets]")];
  const facets = items.map((item) => JSON.parse(item.dataset.facets));
  const menus = [...bar.querySelectorAll("select")];
  const search = bar.querySelector("input");
  let texts;
  function choose() {
    const terms = termsOf(search?.value ?? "");
    if (terms.length) texts ??= searchable(items);
    const judge = menus.find(({ name }) => name === "judge")?.value;
    items.forEach((item, at) => {
      // A facet such as the error differs between judges, and then the chosen judge's counts.
      const valuesOf = (name) => facets[at][`${name} by ${judge}`] ?? facets[at][name];
      const fits = menus.every(({ name, value }) => !value || (valuesOf(name) ?? [value]).includes(value));
      const isFound = terms.every((term) => texts[at].some((text) => text.includes(term)));
      item.classList.toggle("unchosen", !(fits && isFound));
    });
    if (search) count(list, bar, items);
  }
  bar.addEventListener("input", choose);
  bar.hidden = false;
  choose();
}

// Show what a link leads to, even if it is folded away or filtered out.
function reveal(hash) {
  const target = document.getElementById(hash.slice(1));
  if (!target) return;
  if (target.matches(".example.unchosen")) {
    const bar = target.parentElement.previousElementSibling;
    for (const filter of bar.querySelectorAll("select, input")) filter.value = "";
    bar.dispatchEvent(new Event("input"));
  }
  if (target.matches(".example")) fill(target);
  target.querySelector(":scope > details.detail")?.setAttribute("open", "");
  for (let part = target; part; part = part.parentElement) {
    if (part.matches("details")) part.open = true;
  }
  target.scrollIntoView();
}

// Mark a table or figure that is wider than the screen, and whether more lies to its right.
function markScrolling(box) {
  box.parentElement.classList.toggle("scrolls", box.scrollWidth > box.clientWidth + 1);
  box.classList.toggle("has-more", box.scrollWidth > box.scrollLeft + box.clientWidth + 1);
}

const sizes = new ResizeObserver((changes) => requestAnimationFrame(() => changes.forEach(({ target }) => markScrolling(target))));
for (const box of document.querySelectorAll(".scroll")) {
  sizes.observe(box);
  box.addEventListener("scroll", () => markScrolling(box));
}

document.querySelectorAll(".choosing").forEach(addChoosers);
document.addEventListener("toggle", ({ target }) => target.open && target.matches(".example") && fill(target), true);
// A click on a link to the present address changes no hash.
document.addEventListener("click", ({ target }) => target.hash === location.hash && reveal(target.hash));
addEventListener("hashchange", () => reveal(location.hash));
addEventListener("load", () => reveal(location.hash));

let opened = [];
addEventListener("beforeprint", () => {
  const closed = document.querySelectorAll("details:not([open], .unprinted, .unchosen)");
  // Within a section, a fold that would fill a page is left to the reader.
  const isLong = (part) => part.querySelector("tr:nth-child(25)") || part.querySelectorAll("td").length > 200;
  opened.push(...[...closed].filter((part) => part.matches(".detail, .example") || !isLong(part)));
  opened.forEach((part) => (part.open = true));
  document.querySelectorAll(".example[open]").forEach(fill);
});
addEventListener("afterprint", () => opened.splice(0).forEach((part) => (part.open = false)));
