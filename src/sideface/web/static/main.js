// The tabs, and the line that says which gallery this is.

import { call, takeToken } from "./api.js";
import { counted, el, sentence, toast } from "./dom.js";
import { enrolView } from "./enrol.js";
import { identifyView } from "./identify.js";
import { labelView } from "./label.js";
import { peopleView } from "./people.js";
import { reviewView } from "./review.js";

const main = document.querySelector("main");

async function describeGallery() {
  const health = await call("GET", "health");
  document.getElementById("gallery").textContent = `${health.gallery} · ${counted(health.people, "person", "people")}`;
  document.getElementById("note").textContent = health.note;
  return health;
}

async function start() {
  const health = await describeGallery();
  const views = { Identify: identifyView(), Enrol: enrolView(), People: peopleView() };
  if (health.review) views.Review = reviewView();
  if (health.labels) views.Label = labelView();
  const tabs = Object.entries(views).map(([name, view]) => ({ ...view, link: el("a", { href: `#${name.toLowerCase()}` }, name) }));
  document.querySelector("nav").append(...tabs.map((tab) => tab.link));
  main.append(...tabs.map((tab) => tab.node));

  const first = health.labels ? "#label" : health.review ? "#review" : health.people ? "#identify" : "#enrol";
  function show() {
    const current = tabs.find((tab) => tab.link.hash === location.hash) ?? tabs.find((tab) => tab.link.hash === first);
    for (const tab of tabs) {
      tab.node.hidden = tab !== current;
      tab.link.ariaCurrent = tab === current ? "page" : null;
    }
    return current.shown?.();
  }
  addEventListener("hashchange", show);
  addEventListener("gallerychange", describeGallery);
  await show();
}

takeToken();
addEventListener("hashchange", () => takeToken() && location.reload());
addEventListener("unhandledrejection", (event) => toast(sentence(event.reason.message)));
// A photo dropped beside a drop zone would otherwise replace the page.
for (const kind of ["dragover", "drop"]) addEventListener(kind, (event) => event.preventDefault());
start().catch((error) => main.replaceChildren(el("p.card.bad", { role: "alert" }, error.message)));
