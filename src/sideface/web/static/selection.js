// Choosing many tiles, by pointer or keyboard, and the bar of things to do with them.

import { el } from "./dom.js";
import { button, counted } from "./parts.js";
import { set } from "./state.js";

/** `own.chosen` holds ids. Only those of `items` count, so that nothing out of sight is ever changed. */
export function selection(own, items) {
  const chosen = items.filter((item) => own.chosen.has(item.id));
  const choose = (ids) => set(own, { chosen: new Set(ids) });

  function box(item, label) {
    const onclick = ({ shiftKey, target }) => {
      const ends = [item.id, shiftKey ? own.last : item.id].map((id) => items.findIndex((each) => each.id === id));
      const range = items.slice(Math.min(...ends.filter((end) => end >= 0)), Math.max(...ends) + 1);
      for (const { id } of range) own.chosen[target.checked ? "add" : "delete"](id);
      set(own, { last: item.id });
    };
    return el("input.choose", { type: "checkbox", checked: own.chosen.has(item.id), "aria-label": label, onclick });
  }

  /** Each action is [label, key, work, least]; `work` gets the ids, and gives whether it went well. */
  function bar(what, actions) {
    const action = ([label, key, work, least = 1]) => {
      const run = async () => (await work(chosen.map((item) => item.id), chosen)) && choose([]);
      return button(label, run, { disabled: chosen.length < least, "aria-keyshortcuts": key, title: `Key: ${key}` });
    };
    const isAll = chosen.length === items.length;
    const all = button(isAll ? "Select none" : "Select all", () => choose(isAll ? [] : items.map((item) => item.id)), { key: "all", "aria-keyshortcuts": "A", title: "Key: A" });
    return el(chosen.length ? "div.row.bar.active" : "div.row.bar", { key: "bar" }, all, el("span.soft.grow", { role: "status" }, chosen.length > 0 && `${counted(chosen.length, what)} selected`), actions.filter(Boolean).map(action));
  }

  return { chosen, box, bar };
}

/** Arrow keys move between the tiles' boxes. */
export function onGridKey(event) {
  const step = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
  if (!step || !event.target.matches(".choose")) return;
  const boxes = [...event.currentTarget.querySelectorAll(".choose")];
  const columns = getComputedStyle(event.currentTarget).gridTemplateColumns.split(" ").length;
  boxes[boxes.indexOf(event.target) + step[0] + step[1] * columns]?.focus();
  event.preventDefault();
}
