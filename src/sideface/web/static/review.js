// An archive's matches, as a queue to confirm or reject.

import { call } from "./api.js";
import { counted, el, galleryChanged, latestOnly, portrait } from "./dom.js";

export function reviewView() {
  const whose = el("select", { ariaLabel: "Whose matches", onchange: () => load() });
  const count = el("span.soft.grow", { role: "status" });
  const cards = el("div.matches");
  let waiting = 0;
  const tell = () => (count.textContent = waiting ? `${counted(waiting, "match", "matches")} to review. Confirming adds the photo to the person.` : "Nothing is waiting.");

  const load = latestOnly(
    () => {
      count.textContent = "Matching the archive…";
      return call("GET", "review", { query: { person: whose.value } });
    },
    ({ total, people, matches }) => {
      const chosen = whose.value;
      whose.replaceChildren(el("option", { value: "" }, "Everyone"), ...people.map(([person, n]) => el("option", { value: person }, `${person} (${n})`)));
      whose.value = chosen;
      if (whose.value !== chosen) return ((whose.value = ""), load());
      waiting = total;
      cards.replaceChildren(...matches.map(card));
      tell();
    },
  );

  function card({ key, image, person, score }) {
    const actions = el("div.pair");
    const node = el(
      "div.card.stack.match",
      el("div.pair", portrait({ key }, "review/portrait"), portrait({ person })),
      el("div", el("h2", `${person}?`), el("p.soft", { title: image }, `score ${score.toFixed(1)} · ${image.split(/[\\/]/).pop()}`)),
      actions,
    );
    const decide = (confirmed) => async () => {
      await call("POST", "review", { query: { key, person, ...(confirmed === null ? {} : { confirmed }) } });
      waiting += confirmed === null ? 1 : -1;
      show(confirmed);
      tell();
      if (confirmed) galleryChanged();
      const open = [...cards.querySelectorAll(".primary")];
      (open.find((button) => node.compareDocumentPosition(button) & Node.DOCUMENT_POSITION_FOLLOWING) ?? open[0])?.focus();
      if (!open.length && waiting) await load();
    };
    function show(confirmed) {
      if (confirmed === null) actions.replaceChildren(el("button.primary", { onclick: decide(true) }, "Confirm"), el("button", { onclick: decide(false) }, "Reject"));
      else if (confirmed) actions.replaceChildren(el("strong.good", "Confirmed"));
      else actions.replaceChildren(el("strong.doubt", "Rejected"), el("button", { onclick: decide(null) }, "Undo"));
    }
    show(null);
    return node;
  }

  return { node: el("div.stack", el("div.row", whose, count, el("button", { onclick: () => load() }, "Refresh")), cards), shown: load };
}
