// Keeps a page current. Only the parts that have changed are replaced, so that focus and scrolling stay.
"use strict";

const PAUSE_MS = 1500;
const SETTLING_MS = 1000;

function localise(page) {
  for (const time of page.querySelectorAll("time")) {
    const style = "date" in time.dataset ? { dateStyle: "medium", timeStyle: "short" } : { timeStyle: "medium", hourCycle: "h23" };
    time.textContent = new Date(time.dateTime).toLocaleString(undefined, style);
  }
}

// The children of an element with `data-parts` each have an id.
function update(shown, fresh) {
  if (!("parts" in shown.dataset)) {
    const unfolded = [...shown.querySelectorAll("details")].map((details) => details.open);
    fresh.querySelectorAll("details").forEach((details, index) => (details.open = unfolded[index] ?? false));
    if (!shown.isEqualNode(fresh)) shown.replaceWith(fresh);
    return;
  }
  const wanted = [...fresh.children];
  const ids = new Set(wanted.map((part) => part.id));
  for (const part of [...shown.children]) if (!ids.has(part.id)) part.remove();
  wanted.forEach((part, index) => {
    const known = [...shown.children].find((other) => other.id === part.id);
    if (shown.children[index] !== known || !known) shown.insertBefore(known ?? part, shown.children[index] ?? null);
    if (known) update(known, part);
  });
}

// A tap that was aimed at something else must not land on a button that has just appeared or moved.
function holdingMovedButtons(change) {
  const places = () => new Map([...document.querySelectorAll(".card button")].map((it) => [it, it.offsetTop]));
  const before = places();
  change();
  for (const [button, top] of places()) {
    if (before.get(button) !== top) button.animate({ pointerEvents: ["none", "none"], opacity: [0.4, 1] }, SETTLING_MS);
  }
}

async function refresh() {
  const answer = await fetch(document.body.dataset.live, { redirect: "error" });
  if (!answer.ok) throw new Error(answer.statusText);
  if (answer.status === 204) return;
  const page = new DOMParser().parseFromString(await answer.text(), "text/html");
  localise(page);
  holdingMovedButtons(() => update(document.getElementById("main"), page.getElementById("main")));
  document.body.dataset.live = page.body.dataset.live ?? "";
}

async function follow() {
  while (document.body.dataset.live) {
    await new Promise((resolve) => setTimeout(resolve, PAUSE_MS));
    if (!document.hidden) document.getElementById("stale").hidden = await refresh().then(() => true, () => false);
  }
}

localise(document);
follow();
