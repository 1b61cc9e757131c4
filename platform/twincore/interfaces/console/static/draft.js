// The rule editor: line numbers that follow the text, and a draft that outlasts the page.
"use strict";

const editor = () => document.querySelector("form[data-draft]");
// The tab keeps it through a sign-in, and console.js drops it once it is sent or on sign-out.
const SLOT = `draft ${editor().dataset.draft}`;

function save() {
  const fields = new URLSearchParams(new FormData(editor()));
  fields.delete("csrf");
  sessionStorage.setItem(SLOT, fields);
}

// The server draws the page again from the fields, since which fields there are depends on them.
async function resume(saved) {
  const body = new URLSearchParams(saved);
  body.set("csrf", editor().elements.csrf.value);
  body.set("do", "resume");
  editor().inert = true;
  try {
    const answer = await fetch(editor().getAttribute("action"), { method: "POST", body });
    const page = new DOMParser().parseFromString(await answer.text(), "text/html");
    const fresh = page.querySelector("form[data-draft]");
    if (fresh) editor().replaceWith(fresh);
  } finally {
    editor().inert = false;
  }
}

function number(area) {
  const lines = area.value.split("\n").length;
  if (lines === area.rows) return;
  area.rows = lines;
  area.previousElementSibling.textContent = Array.from({ length: lines }, (_, n) => n + 1).join("\n");
}

function select(line) {
  const area = editor().elements.table;
  const lines = area.value.split("\n");
  const start = lines.slice(0, line - 1).reduce((sum, text) => sum + text.length + 1, 0);
  area.closest("details").open = true;
  area.focus({ preventScroll: true });
  area.setSelectionRange(start, start + (lines[line - 1] ?? "").length);
  document.getElementById(`line-${line}`)?.scrollIntoView({ block: "center" });
}

addEventListener("input", ({ target }) => {
  if (target.name === "table") number(target);
  if (editor().contains(target)) save();
});
addEventListener("submit", ({ target }) => target === editor() && save());
addEventListener("click", (event) => {
  if (event.target.closest("[data-discard]")) sessionStorage.removeItem(SLOT);
  const line = event.target.closest("[data-line]");
  if (line) {
    event.preventDefault();
    select(Number(line.dataset.line));
  }
});

if ("answered" in editor().dataset) {
  save();
  history.replaceState(null, "", location.href); // so that Back does not ask to send it again
} else if (sessionStorage.getItem(SLOT)) {
  resume(sessionStorage.getItem(SLOT));
}
