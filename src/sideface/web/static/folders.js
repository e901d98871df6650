// Choosing folders to scan, the progress of long work, and taking the names out again.

import { call, request, sentence } from "./api.js";
import { el } from "./dom.js";
import { button, counted, fileName, form, go, link, once, sure } from "./parts.js";
import { act, answer, kept, set, state } from "./state.js";

const MOST_LISTED = 200;

const start = (path, options) => act("Starting…", () => call("POST", path, options).then(() => null));

export const welcome = () =>
  el(
    "div.stack",
    el("h2", "Choose a folder of photos and clips"),
    el("p", "sideface finds every face in it and groups them, so that you name each person once. Nothing leaves this machine, and no photo is changed. The gallery keeps a small picture of every face, strangers’ too."),
    chooser(),
    outcome(),
    el("p.soft", "Or ", link("enrol", "enrol portraits"), " of the people whom you are looking for."),
  );

function chooser() {
  const own = kept("chooser", { path: "", typed: null });
  const asked = answer("browse", { path: own.path });
  const open = (path) => set(own, { path, typed: null });
  const path = own.typed ?? asked.value?.path ?? own.path;
  const scan = async () => (await start("scan", { json: { folders: [path] } })) && state.health.folders + state.health.job && go("sort");
  const list = ({ parent, folders }) =>
    el("div.folders", parent !== null && button("↑ Up", () => open(parent)), folders.map((each) => button(fileName(each), () => open(each), { key: each })), !asked.value.path && !folders.length && el("p.soft", "This server was started without a folder that it may scan."));
  const typed = el("input.grow", { value: path, "aria-label": "Folder", placeholder: "Folder", oninput: (event) => set(own, { typed: event.target.value }), onchange: (event) => set(own, { path: event.target.value }) });
  return el("div.card.stack", form(scan, typed, el("button.primary", { disabled: !path || state.health.job }, "Scan this folder")), once(asked, list));
}

export function progress() {
  const job = state.health.job && answer("job").value;
  if (!job?.running) return null;
  const text = `${job.what}${job.total ? `: ${job.done.toLocaleString("en")} of ${job.total.toLocaleString("en")}` : "…"}`;
  const bar = el("progress.grow", { key: Boolean(job.total), "aria-label": job.what, ...(job.total ? { max: job.total, value: job.done } : {}) });
  return el("div.row.job", el("span", text), bar, button("Stop", () => act("Stopping…", () => call("DELETE", "job"))));
}

/** How the last long work ended. */
export function outcome({ onlyTrouble = false } = {}) {
  const job = answer("job").value;
  if (!job?.kind || job.running) return null;
  if (job.error) return el("p.card.bad", { role: "alert" }, sentence(job.error.split(";")[0]));
  if (job.stopped) return el("p.card.doubt", "Stopped. What was done is kept, and starting again does the rest.");
  const [summary, notes] = job.kind === "scan" ? scanned(job.result) : written(job.result, job.kind === "dry-run");
  if (onlyTrouble && !(job.kind === "scan" && notes.length)) return null;
  const list = el("ul.paths", { tabIndex: 0 }, notes.slice(0, MOST_LISTED).map((note) => el("li", note)), notes.length > MOST_LISTED && el("li", `… and ${notes.length - MOST_LISTED} more`));
  return el("div.card.stack", el("p", { role: "status" }, summary), notes.length > 0 && el("details", el("summary", counted(notes.length, "remark")), list));
}

function scanned({ read, new_faces, gone, errors, away }) {
  const notes = [...away.map((path) => `${path} is missing or empty. Its faces are kept.`), ...Object.entries(errors).map(([path, error]) => `${path}: ${error}`)];
  return [`The scan read ${counted(read, "file")} and found ${counted(new_faces, "new face")}.${gone ? ` ${counted(gone, "file")} had gone.` : ""}`, notes];
}

function written(sidecars, isDryRun) {
  const count = (status) => sidecars.filter((each) => each.status === status).length;
  const failed = count("failed") ? ` ${count("failed")} failed.` : "";
  const notes = sidecars.filter((each) => each.note || (isDryRun && each.status === "written")).map((each) => `${each.path}: ${each.note ?? each.people.join(", ")}`);
  return [`${counted(count("written"), "sidecar")} ${isDryRun ? "would be written" : "written"}, ${count("unchanged").toLocaleString("en")} up to date.${failed}`, notes];
}

export function foldersView() {
  const own = kept("tags", { guesses: false });
  const disabled = state.health.job;
  const drop = async (path) => {
    const text = "This erases its faces from the gallery, but for those that you have named. It cannot be undone. The photos themselves are not touched.";
    if (await sure(`Drop ${path}?`, text, "Drop for good")) act("Erasing…", async () => `Dropped ${counted((await call("DELETE", "folders", { query: { path } })).files, "file")}`);
  };
  const row = (path) => el("div.row", { key: path }, el("span.grow.path", path), button("Scan again", () => start("scan", { json: { folders: [path] } }), { disabled }), button("Drop…", () => drop(path), { kind: "danger", disabled }));
  const write = (dry_run) => () => start("write-tags", { query: { guesses: own.guesses, dry_run } });
  const guesses = el("input", { type: "checkbox", checked: own.guesses, onchange: (event) => set(own, { guesses: event.target.checked }) });
  return el(
    "div.stack",
    el("h2", "Names for other tools"),
    el(
      "div.card.stack",
      el("p", "Tags go into a sidecar beside each photo, where digiKam, Immich and others find them. No photo is changed, and other tools’ fields are kept."),
      el("div.row", button("Write tags", write(false), { kind: "primary", disabled }), button("Preview", write(true), { disabled }), el("label.row.grow", guesses, "Guesses too"), button("Export the gallery", download)),
    ),
    outcome(),
    el("h2", "Scanned folders"),
    once(answer("folders"), (folders) => folders.length > 0 && el("div.card.stack", folders.map(row))),
    el("h3", "Add a folder"),
    chooser(),
  );
}

const download = () =>
  act("Exporting…", async () => {
    const href = URL.createObjectURL(await (await request("GET", "export")).blob());
    Object.assign(document.createElement("a"), { href, download: "gallery.zip" }).click();
    setTimeout(() => URL.revokeObjectURL(href), 60_000);
    return "Exported. The file holds people’s faces, so keep it as safe as the gallery";
  });
