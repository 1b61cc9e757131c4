// Every page works without this file. It adds waiting states, and loads the slow parts late.
"use strict";

document.documentElement.classList.add("scripted");

// Swap a part of the page for the part with the same id at its `data-load` address.
async function load(part) {
  await new Promise((done) => setTimeout(done, Number(part.dataset.wait ?? 0)));
  try {
    const answer = await fetch(part.dataset.load);
    const page = new DOMParser().parseFromString(await answer.text(), "text/html");
    const fresh = page.getElementById(part.id);
    // The element stays, so that a screen reader hears its live region change.
    part.className = fresh.className;
    part.replaceChildren(...fresh.childNodes);
    if (fresh.dataset.load) load(part);
  } catch {
    part.classList.add("failed");
  }
}
document.querySelectorAll("[data-load]").forEach(load);

const BUSY = "aria-busy";
// A download leaves the page in place and sends no event when it starts.
const DOWNLOAD_MILLISECONDS = 1500;
const PATIENCE_MILLISECONDS = 30000;

addEventListener("submit", ({ target, submitter }) => {
  const button = submitter ?? target;
  button.setAttribute(BUSY, "true");
  const wait = "download" in button.dataset ? DOWNLOAD_MILLISECONDS : PATIENCE_MILLISECONDS;
  setTimeout(() => button.removeAttribute(BUSY), wait);
});

addEventListener("click", (event) => {
  if (event.target.closest(`[${BUSY}]`)) event.preventDefault();
  if (event.target.closest("[data-print]")) print();
});

// The back button must not bring revealed text back from the browser's memory.
addEventListener("pageshow", (event) => {
  if (event.persisted) location.replace(location.pathname + location.search);
});

if (["draft_sent", "signed_out"].includes(document.body.dataset.notice)) sessionStorage.clear();
// Reloading a page that shows a new key must not make another.
if (document.querySelector("[data-once]")) history.replaceState(null, "", location.href);
