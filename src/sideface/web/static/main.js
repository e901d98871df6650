// The frame around the views: tabs, undo, progress, messages and keys.

import { call, sentence, takeToken } from "./api.js";
import { el, patch } from "./dom.js";
import { enrolView } from "./enrol.js";
import { foldersView, outcome, progress } from "./folders.js";
import { identifyView } from "./identify.js";
import { hasUnsavedLabels, labelView } from "./label.js";
import { button, counted, dialog, tabs } from "./parts.js";
import { peopleView, personView } from "./people.js";
import { photoView } from "./photo.js";
import { groupView, sortView } from "./sort.js";
import { act, checkHealth, drawWith, redraw, set, state } from "./state.js";

// Each view, and the tab that it belongs to.
const VIEWS = {
  sort: [(list) => [outcome({ onlyTrouble: true }), sortView(list)], "sort"],
  group: [groupView, "sort"],
  people: [peopleView, "people"],
  person: [personView, "people"],
  face: [photoView],
  identify: [identifyView, "identify"],
  enrol: [enrolView, "enrol"],
  folders: [foldersView, "folders"],
  label: [labelView, "label"],
};
const POLL_SECONDS = 1;
const scrolled = new Map();
let arrived = null; // the view whose scroll position is still to be restored

function route(health) {
  const [name, ...rest] = location.hash.split("/").slice(1);
  if (name in VIEWS) return [name, ...rest];
  const first = health.labels ? "label" : health.people && !health.folders ? "identify" : "sort";
  history.replaceState(null, "", `#/${first}`);
  return [first];
}

const undo = (step) => act("Taking it back…", async () => `Taken back: ${(await call("POST", "undo", { query: { step } })).undone}`);

const redo = (step) => act("Doing it again…", async () => `Done again: ${(await call("POST", "redo", { query: { step } })).done}`);

function page() {
  const { health, offline, busy, message, question } = state;
  const title = el("h1", el("img", { src: "icon.svg", alt: "", width: 28, height: 28 }), "sideface");
  const trouble = offline && el("p.card.bad", { key: "offline", role: "alert" }, offline);
  if (!health) return el("div", el("header", title), el("main", trouble));
  const [name, ...rest] = route(health);
  const choices = [["sort", "Sort"], ["people", "People"], ["identify", "Identify"], ["enrol", "Enrol"], ["folders", "Tags & folders"], health.labels && ["label", "Label"]];
  const undoing = button("Undo", () => undo(health.step), { disabled: !health.step, title: health.done ? `Take back: ${health.done}` : "Nothing to take back", "aria-keyshortcuts": "Z" });
  const redoing = health.redo_step && button("Redo", () => redo(health.redo_step), { title: `Do again: ${health.undone}` });
  const said = busy ?? (message && sentence(message.text));
  return el(
    "div",
    el("header", title, tabs("Tasks", VIEWS[name][1], choices), el("span.soft.gallery", `${health.gallery} · ${counted(health.people, "person", "people")}`), redoing, undoing),
    el("main", { "aria-busy": String(Boolean(busy)) }, trouble, progress(), el("div.stack", { key: name }, VIEWS[name][0](...rest))),
    el("footer.soft", health.note && el("p", health.note), el("p", "A match is a lead for a person to check. A score is not a probability."), el("p", "Keys: arrows and Space select faces; A selects all; C confirms, R rejects, N names, Z takes back. A button’s hint gives its key.")),
    el("aside", { "aria-label": "Messages" }, el(message?.isError ? "div.toast.failed" : "div.toast", { key: "toast", role: "status", onclick: () => set(state, { message: null }) }, said)),
    question && dialog(question),
  );
}

drawWith(() => {
  patch(document.getElementById("page"), page());
  if (arrived !== null && !document.querySelector(".loading")) scrollTo(0, scrolled.get(arrived) ?? 0), (arrived = null);
  const { message } = state;
  if (message && !message.isError) message.timer ??= setTimeout(() => state.message === message && set(state, { message: null }), 6000);
});

addEventListener("hashchange", ({ oldURL }) => {
  scrolled.set(new URL(oldURL).hash, scrollY);
  takeToken();
  arrived = location.hash;
  state.question?.close();
  if (state.message?.isError) state.message = null;
  if (state.offline) checkHealth();
  redraw();
});

addEventListener("keydown", (event) => {
  const isTyping = event.target.matches("input:not([type=checkbox], [type=range])");
  // A key that is held down must not decide about what comes next.
  if (event.repeat && ["Enter", " "].includes(event.key) && (event.key === "Enter" || event.target.matches("button"))) return event.preventDefault();
  const hasModifier = event.ctrlKey || event.metaKey;
  if (event.repeat || event.altKey || state.question || !/^[a-z]$/i.test(event.key)) return;
  if (hasModifier ? event.key !== "z" || (isTyping && event.target.value) : isTyping) return;
  const target = document.querySelector(`[aria-keyshortcuts="${event.key.toUpperCase()}"]:enabled`);
  if (target) event.preventDefault(), target.click();
});

// The second click of a double click would land on whatever has taken the button's place.
addEventListener("click", (event) => event.detail > 1 && event.target.closest("main button:not(.pager *), dialog button") && (event.stopPropagation(), event.preventDefault()), true);
// A photo dropped beside a drop zone would otherwise replace the page.
for (const kind of ["dragover", "drop"]) addEventListener(kind, (event) => event.preventDefault());
addEventListener("beforeunload", (event) => hasUnsavedLabels() && event.preventDefault());

takeToken();
(async function poll() {
  if (!document.hidden || !state.health) await checkHealth();
  setTimeout(poll, 1000 * POLL_SECONDS);
})();
