// All that the page knows is here. Views draw from it, and whatever changes it calls `redraw`.

import { address, call } from "./api.js";

export const state = {
  health: null, // the server's last word on the gallery
  offline: null, // why the server cannot be reached
  revision: 0, // of the gallery; answers from an earlier one are fetched again
  answers: new Map(), // by address: {value, error, revision}
  views: new Map(), // what each view keeps: its search, page, selection, typed names and files
  busy: null, // the action under way
  message: null, // {text, isError}
  question: null, // the open dialog
};

let draw = () => {};
let isDue = false;
export const drawWith = (work) => (draw = work);

export function redraw() {
  if (isDue) return;
  isDue = true;
  queueMicrotask(() => {
    isDue = false;
    draw();
  });
}

/** A view's own state, which outlasts changes and visits to other views. */
export function kept(key, initial) {
  if (!state.views.has(key)) state.views.set(key, initial);
  return state.views.get(key);
}

export function set(target, changes) {
  Object.assign(target, changes);
  redraw();
}

const MOST_ANSWERS = 200;
const fetching = new Set();

/** What the server has said to this question: {value}, {error}, or neither while it is first asked.
 *  An answer from before the last change stands until the new one is there. */
export function answer(path, query, { fetcher = call, lasting = false } = {}) {
  const key = address(path, query);
  const known = state.answers.get(key) ?? {};
  const { revision } = state;
  if (known.revision !== revision && !(lasting && known.value) && !known.isAsked) {
    const work = fetcher("GET", key)
      .then((value) => ({ value }), (error) => ({ error }))
      .then((result) => {
        fetching.delete(work);
        state.answers.delete(key);
        state.answers.set(key, { ...result, revision });
        if (state.answers.size > MOST_ANSWERS) forget(state.answers.keys().next().value);
        redraw();
      });
    fetching.add(work);
    state.answers.set(key, { ...known, isAsked: true });
  }
  return known;
}

function forget(key) {
  URL.revokeObjectURL(state.answers.get(key).value?.url ?? "");
  state.answers.delete(key);
}

/** Asks how the gallery stands. Others' changes wait while the user is typing, choosing or being
 *  asked, so that nothing moves under their hands. */
export async function checkHealth({ now = false } = {}) {
  try {
    const health = await call("GET", "health");
    const hasChanged = state.offline || health.revision !== state.health?.revision || health.job || state.health?.job;
    state.isBehind ||= Boolean(hasChanged);
    Object.assign(state, { health, offline: null });
  } catch (error) {
    state.offline = error.message;
  }
  const isEngaged = state.question || document.activeElement?.value || document.querySelector("main :checked");
  if (now || (state.isBehind && !isEngaged && !state.busy)) Object.assign(state, { revision: state.revision + 1, isBehind: false });
  redraw();
}

/** Does one thing at a time, says how it went, and ends once the page shows the result. `work` may
 *  give the words to say. Returns whether it went well. */
export async function act(doing, work) {
  if (state.busy) return false;
  set(state, { busy: doing, message: null });
  let message = null;
  try {
    const said = await work();
    if (said) message = { text: said.done ?? said };
  } catch (error) {
    message = { text: error.message, isError: true };
  }
  await checkHealth({ now: true });
  await Promise.resolve();
  await Promise.all(fetching);
  set(state, { busy: null, message });
  return !message?.isError;
}

export const decide = (path, json, query) => act("Saving…", () => call("POST", path, { json, query }));

/** Opens a dialog, and gives the `value` of the choice, or undefined. `body` draws its content. */
export function ask(title, body, choices) {
  return new Promise((resolve) => {
    const close = (value) => {
      set(state, { question: null });
      resolve(value);
    };
    set(state, { question: { title, body, choices, close } });
  });
}
