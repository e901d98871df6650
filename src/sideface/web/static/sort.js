// The groups that have no name yet, largest first; and one group's faces.

import { el } from "./dom.js";
import { dismiss, faceGrid, nameAs, setAside } from "./faces.js";
import { welcome } from "./folders.js";
import { askName, nameField } from "./naming.js";
import { button, counted, go, link, once, pager, tabs } from "./parts.js";
import { portrait } from "./pictures.js";
import { onGridKey, selection } from "./selection.js";
import { answer, decide, kept, state } from "./state.js";

const GROUPS_A_PAGE = 60;
const LISTS = {
  groups: [{ unnamed: true }, "Every group has a name."],
  alone: [{ unnamed: true, least: 1, most: 1 }, "No unnamed face stands alone."],
  aside: [{ aside: true, least: 1 }, "Nothing is set aside."],
};

export function sortView(list = "groups") {
  if (!state.health.folders && !state.health.job) return welcome();
  const count = (name) => answer("groups", { ...LISTS[name][0], limit: 0 }).value?.total.toLocaleString("en") ?? "…";
  const choices = [
    ["sort/groups", `Groups (${count("groups")})`],
    ["sort/alike", "May be one person"],
    ["sort/alone", `Single faces (${count("alone")})`],
    ["sort/aside", `Set aside (${count("aside")})`],
  ];
  return el("div.stack", el("h2", "Who are these people?"), tabs("Unnamed faces", `sort/${list}`, choices), list in LISTS ? groupList(list) : alikeList({}));
}

function groupList(list) {
  const own = kept(`groups ${list}`, { offset: 0, chosen: new Set() });
  const [query, empty] = LISTS[list];
  return once(answer("groups", { ...query, suggest: list !== "aside", offset: own.offset, limit: GROUPS_A_PAGE }), ({ total, groups }) => {
    const pages = pager(own, total, GROUPS_A_PAGE);
    if (!groups.length) return el("div.card.stack", el("p", state.health.job ? "Groups appear here as the scan goes on." : empty), list === "groups" && !state.health.job && el("p", link("folders", "Write the names to your photos’ sidecars"), ", or check the guesses under ", link("people", "People"), "."));
    const { box, bar } = selection(own, groups);
    const nameAll = async (ids, chosen) => {
      const who = await askName("Who is this?", chosen.slice(0, 4).map((group) => portrait(group.cover)));
      return who && decide("name", { groups: ids, ...who });
    };
    const actions = [
      ["Name…", "N", nameAll],
      ["Merge", "M", (ids) => decide("merge", { groups: ids }), 2],
      list === "aside" ? ["Bring back", "X", (ids) => decide("aside", { groups: ids }, { aside: false })] : ["Set aside", "X", (ids) => decide("aside", { groups: ids })],
      ["Not a face", "F", (ids) => decide("dismiss", { groups: ids })],
    ];
    const card = (group, place) => {
      // The next group takes this one's place, and the next name can be typed at once.
      const onName = async (who) => {
        const fields = () => [...document.querySelectorAll(".groups .name")];
        (fields()[place + 1] ?? fields()[place - 1])?.focus({ preventScroll: true });
        const isDone = await decide("name", { groups: [group.id], ...who });
        // That one may have been guessed as the same person, and have left the list too.
        setTimeout(() => document.activeElement === document.body && (fields()[place] ?? fields().at(-1))?.focus({ preventScroll: true }));
        return isDone;
      };
      const { maybe } = group;
      const suggestion = maybe && el("button.maybe", { type: "button", "aria-label": `Confirm that this is ${maybe.person}`, onclick: () => decide("name", { groups: [group.id], person_id: maybe.id }) }, portrait(maybe.cover), el("span", `${maybe.person}?`));
      return el(
        "div.card.group",
        { key: group.id },
        el("label", mosaic(group), box(group, `Select group ${group.id}`)),
        nameField(`group ${group.id}`, "Add a name", onName, { faces: [portrait(group.cover)] }),
        suggestion,
        el("a.caption", { href: `#/${group.size > 1 ? `group/${group.id}` : `face/${group.cover}`}` }, group.size > 1 ? `See all ${counted(group.size, "face")}` : "See the photo"),
      );
    };
    return el("div.stack", bar("group", actions), el(list === "alone" ? "div.groups.small" : "div.groups", { key: list, onkeydown: onGridKey }, groups.map(card)), pages);
  });
}

const mosaic = (group) => el(group.sample.length > 1 ? "div.mosaic" : "div", group.sample.map(portrait));

function alikeList(query) {
  const side = (group) => el("a.side", { href: `#/group/${group.id}` }, mosaic(group), `${group.person ?? "Unnamed"}, ${counted(group.size, "face")}`);
  const pair = ({ first, second }) => {
    const groups = [first.id, second.id];
    const [named, other] = first.person ? [first, second] : [second, first];
    const same = () => (named.person ? decide("name", { groups: [other.id], person_id: named.person_id }) : decide("merge", { groups }));
    const differ = () => (named.person ? decide("reject", { groups: [other.id], person_id: named.person_id }) : decide("apart", { groups }));
    return el("div.card.stack", { key: groups.join() }, el("div.pair", side(first), side(second)), el("div.pair", button("The same person", same, { kind: "primary" }), button("Two people", differ)));
  };
  return once(answer("alike", query), (pairs) => (pairs.length ? el("div.matches", pairs.map(pair)) : el("p.card.soft", "No two groups look like one person.")));
}

export function groupView(id) {
  return once(answer(`groups/${id}`), (group) => {
    const onName = async (who) => (await decide("name", { groups: [group.id], ...who })) && (go("sort"), true);
    const split = ["Move to a new group", "S", (faces) => decide("split", { faces })];
    const alike = answer("alike", { group: group.id, top: 6 }).value;
    return el(
      "div.stack",
      el("h2", group.person ? ["A group of ", link(`person/${group.person_id}`, group.person)] : "An unnamed group", `: ${counted(group.size, "face")}`),
      nameField(`group ${group.id}`, "Name the whole group", onName, { faces: [portrait(group.cover)], submit: "Save" }),
      faceGrid({ group: group.id }, [nameAs("Name…", "N"), split, setAside, dismiss], "This group is empty."),
      alike?.length > 0 && [el("h3", "May be the same person"), alikeList({ group: group.id, top: 6 })],
    );
  });
}
