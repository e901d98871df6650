// Everybody who has a name; and one person's faces, told apart by how sure they are.

import { call } from "./api.js";
import { el } from "./dom.js";
import { dismiss, faceGrid, nameAs } from "./faces.js";
import { askName } from "./naming.js";
import { button, counted, field, form, go, link, once, pager, sure, tabs } from "./parts.js";
import { portrait } from "./pictures.js";
import { act, answer, ask, decide, kept, set, state } from "./state.js";

const PEOPLE_A_PAGE = 120;

export function peopleView() {
  const own = kept("people", { search: "", offset: 0, largest: true });
  const asked = answer("named", { search: own.search, largest: own.largest, offset: own.offset, limit: PEOPLE_A_PAGE });
  const tile = (person) =>
    el(
      "a.tile.person",
      { key: person.id, href: `#/person/${person.id}` },
      portrait(person.cover),
      el("strong", person.person),
      el("span.soft", `${person.confirmed.toLocaleString("en")} confirmed`),
      person.guessed > 0 && el("span.doubt", `${person.guessed.toLocaleString("en")} guessed`),
    );
  const order = button(own.largest ? "Sort by name" : "Most faces first", () => set(own, { largest: !own.largest, offset: 0 }), { key: "order" });
  const list = ({ total, people }) => [
    el("p.soft", { role: "status" }, total ? counted(total, "person", "people") : own.search ? "Nobody has that name." : ["Nobody has a name yet. ", link("sort", "Name a group"), "."]),
    el("div.tiles", people.map(tile)),
    pager(own, total, PEOPLE_A_PAGE),
  ];
  return el("div.stack", el("h2", "People"), el("div.row", field(own, "search", "Search by name", { type: "search", also: { offset: 0 } }), order), once(asked, list));
}

export function personView(id, kind) {
  return once(answer("named", { person_id: id }), ({ people: [person] }) => {
    if (!person) return el("p.card", "This person is no longer in the gallery. ", link("people", "See everybody"), ".");
    const person_id = person.id;
    // Deciding the last guess must not switch the tab under the user's hands.
    if (!kind) history.replaceState(null, "", `#/person/${id}/${(kind = person.guessed ? "match" : "confirmed")}`);
    const count = (each) => answer("faces", { person_id, kind: each, limit: 0 }).value?.total.toLocaleString("en") ?? "…";
    const confirm = ["Confirm", "C", (faces) => decide("name", { faces, person_id })];
    const reject = ["Not this person", "R", (faces) => decide("reject", { faces, person_id })];
    const move = nameAs("Somebody else…", "N");
    const kinds = {
      confirmed: ["Confirmed", [reject, move, dismiss, ["Erase…", "E", (faces) => erase(person, faces)]], "No face is confirmed."],
      match: ["Guessed", [confirm, reject, move, dismiss], "No guess is waiting."],
      near: ["Near misses", [confirm, reject, move], "No unnamed face comes near."],
      rejected: ["Rejected", [["It is them after all", "C", confirm[2]], move], "Nothing was rejected."],
    };
    const [, actions, empty] = kinds[kind] ?? kinds.confirmed;
    return el(
      "div.stack",
      el("div.row.heading", portrait(person.cover), el("h2.grow", person.person), button("Rename…", () => rename(person)), button("Merge into…", () => merge(person)), button("Forget…", () => forget(person), { kind: "danger" })),
      tabs("Their faces", `person/${id}/${kind}`, Object.entries(kinds).map(([each, [label]]) => [`person/${id}/${each}`, `${label} (${count(each)})`])),
      faceGrid({ person_id, kind }, actions, empty),
    );
  });
}

function rename(person) {
  const own = { name: person.person, error: "" };
  const save = (close) =>
    act("Saving…", () => call("PATCH", `people/${person.id}`, { query: { name: own.name } })).then((isDone) => {
      if (isDone) return close();
      set(own, { error: state.message.text });
      state.message = null;
    });
  const body = (close) => [form(() => save(close), field(own, "name", "Name"), el("button.primary", "Rename")), own.error && el("p.bad", { role: "alert" }, own.error)];
  return ask(`Rename ${person.person}`, body, []);
}

async function merge(person) {
  const who = await askName(`Who is ${person.person}?`, [portrait(person.cover)], person.id);
  if (who?.name) set(state, { message: { text: `Nobody is called ${who.name}. To change the name, use Rename.`, isError: true } });
  else if (who && (await decide(`people/${person.id}/merge`, null, { into: who.person_id }))) go(`person/${who.person_id}`);
}

async function erase(person, faces) {
  const text = "This cannot be undone, and no scan brings them back. The photos themselves are not touched.";
  if (!(await sure(`Erase ${counted(faces.length, "face")} of ${person.person}?`, text, "Erase for good"))) return false;
  return act("Erasing…", async () => {
    for (const face of faces) await call("DELETE", `people/${person.id}`, { query: { face } });
    return `Erased ${counted(faces.length, "face")}`;
  });
}

async function forget(person) {
  const text = `This erases the name and ${counted(person.confirmed + person.guessed, "face")}, guesses included. It cannot be undone, and no scan brings them back. The photos themselves are not touched.`;
  if (!(await sure(`Forget ${person.person}?`, text, "Forget for good"))) return;
  let files = [];
  const isDone = await act("Erasing…", async () => {
    const done = await call("DELETE", `people/${person.id}`);
    files = done.files;
    return `Erased ${counted(done.erased, "face")}`;
  });
  if (isDone) go("people");
  const body = () => [el("p", "Writing tags again removes what sideface wrote. The rest is other tools’."), el("ul.paths", { tabIndex: 0 }, files.map((path) => el("li", path)))];
  if (files.length) ask(`${counted(files.length, "file")} still ${files.length > 1 ? "hold" : "holds"} the name`, body, []);
}
