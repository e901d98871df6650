// Typing a name, with completion. A name that is in use is never taken without the user's word.

import { call } from "./api.js";
import { el } from "./dom.js";
import { counted } from "./parts.js";
import { portrait } from "./pictures.js";
import { answer, ask, kept, set, state } from "./state.js";

const about = (person) => [portrait(person.cover), el("span", el("strong", person.person), el("span.soft", counted(person.confirmed + person.guessed, "face")))];

/** {person_id} or {name, new}, or undefined if the user backs out. */
export async function whoIs(text, faces = []) {
  const { same } = await call("GET", "named", { query: { search: text, limit: 0 } });
  if (!same) return { name: text, new: true };
  const [person] = (await call("GET", "named", { query: { person_id: same } })).people;
  const body = () => el("div.stack", el("p", "If this is somebody else, cancel and give a name that tells the two apart."), el("div.compare", portrait(person.cover), faces));
  const yes = await ask(`Is this the ${person.person} whom you have named before?`, body, [{ label: "Yes, the same person", value: true, kind: "primary" }]);
  return yes && { person_id: same };
}

/** `onName` gets the result of `whoIs`, and gives whether it went well. `faces` are shown when asking. */
export function nameField(key, label, onName, { faces = [], submit, except } = {}) {
  const own = kept(`name ${key}`, { text: "", active: -1, isOpen: false });
  const asked = own.isOpen && own.text.trim() ? answer("named", { search: own.text, limit: 6, largest: true }).value : null;
  const people = (asked?.people ?? []).filter((person) => person.id !== except);
  const id = `names-${String(key).replace(/\W/g, "-")}`;

  async function choose(person) {
    if (state.busy || own.isChoosing || !(person || own.text.trim())) return;
    set(own, { isOpen: false, active: -1, isChoosing: true });
    try {
      const who = person ? { person_id: person.id } : await whoIs(own.text.trim(), faces);
      if (who && (await onName(who))) own.text = "";
    } catch (error) {
      state.message = { text: error.message, isError: true };
    }
    set(own, { isChoosing: false });
  }

  const onkeydown = (event) => {
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step && people.length) set(own, { active: ((own.active + 1 + step + people.length + 1) % (people.length + 1)) - 1 });
    else if (event.key === "Escape" && people.length) set(own, { isOpen: false, active: -1 });
    else return;
    event.preventDefault();
  };
  const input = el("input.grow.name", {
    value: own.text,
    placeholder: label,
    autocomplete: "off",
    role: "combobox",
    "aria-label": label,
    "aria-autocomplete": "list",
    "aria-expanded": String(people.length > 0),
    "aria-controls": people.length ? id : null,
    "aria-activedescendant": people[own.active] ? `${id}-${own.active}` : null,
    oninput: (event) => set(own, { text: event.target.value, active: -1, isOpen: true }),
    onblur: () => set(own, { isOpen: false, active: -1 }),
    onkeydown,
  });
  const option = (person, i) =>
    el("li", { key: person.id, id: `${id}-${i}`, role: "option", "aria-selected": String(i === own.active), onmousedown: (event) => event.preventDefault(), onclick: () => choose(person) }, about(person));
  const onsubmit = (event) => {
    event.preventDefault();
    choose(people[own.active]);
  };
  return el("form.row.naming", { key: id, onsubmit }, input, submit && el("button.primary", submit), people.length > 0 && el("ul.options", { id, role: "listbox", "aria-label": "People" }, people.map(option)));
}

/** Asks for a name in a dialog. */
export function askName(title, faces, except) {
  state.views.delete("name dialog");
  return new Promise((resolve) => {
    let isNamed = false;
    const onName = (who) => ((isNamed = true), state.question?.close(), resolve(who), true);
    const body = () => el("div.stack.tall", el("div.compare", faces), nameField("dialog", "Name", onName, { faces, submit: "Save", except }));
    ask(title, body, []).then(() => isNamed || resolve());
  });
}
