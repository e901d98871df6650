// A face with its landmarks on top, to be dragged or moved with the arrow keys.

import { el } from "./dom.js";

const LABELS = { left_eye: "left eye", right_eye: "right eye", eye: "eye", nose: "nose tip", mouth: "mouth", chin: "chin" };
// Where fresh points start, from the middle of the view, in shares of its side.
const POSES = {
  "Facing left": { eye: [-0.04, -0.12], nose: [-0.17, 0], mouth: [-0.12, 0.12], chin: [-0.1, 0.25] },
  "Frontal": { left_eye: [-0.11, -0.12], right_eye: [0.11, -0.12], nose: [0, 0], mouth: [0, 0.12], chin: [0, 0.25] },
  "Facing right": { eye: [0.04, -0.12], nose: [0.17, 0], mouth: [0.12, 0.12], chin: [0.1, 0.25] },
};
const CANVAS = 900;
const KEYS = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };

/** `face` may be null: the whole photo is shown, with no points yet. */
export function editor(photo, face, onChange) {
  const [x, y, width, height] = face?.box ?? [0, 0, photo.width, photo.height];
  const side = Math.max(width, height) * (face ? 1.45 : 1);
  const [left, top] = [x + (width - side) / 2, y + (height - side) / 2];
  const canvas = el("canvas", { width: CANVAS, height: CANVAS });
  const zoom = CANVAS / side;
  canvas.getContext("2d").drawImage(photo.bitmap, -left * zoom, -top * zoom, photo.width * zoom, photo.height * zoom);
  const stage = el("div.editor");
  let points = {};
  let timer;

  function changed(delay) {
    clearTimeout(timer);
    timer = setTimeout(() => onChange(points), delay);
  }

  function handle(name) {
    const button = el("button.point", { type: "button", ariaLabel: `${LABELS[name]} point` }, el("span", LABELS[name]));
    const move = (px, py) => {
      const within = (value, start, limit) => Math.min(Math.max(value, start, -0.2 * limit), start + side, 1.2 * limit);
      points[name] = [within(px, left, photo.width), within(py, top, photo.height)];
      button.style.left = `${(100 * (points[name][0] - left)) / side}%`;
      button.style.top = `${(100 * (points[name][1] - top)) / side}%`;
    };
    move(...points[name]);
    button.onpointerdown = (down) => {
      const [startX, startY] = points[name];
      const scale = side / stage.clientWidth;
      button.setPointerCapture(down.pointerId);
      button.onpointermove = (event) => {
        move(startX + (event.clientX - down.clientX) * scale, startY + (event.clientY - down.clientY) * scale);
        changed(120);
      };
    };
    button.onlostpointercapture = () => (button.onpointermove = null);
    button.onkeydown = (event) => {
      if (!(event.key in KEYS)) return;
      event.preventDefault();
      const step = (side / 300) * (event.shiftKey ? 10 : 1);
      move(...points[name].map((value, axis) => value + step * KEYS[event.key][axis]));
      changed(200);
    };
    return button;
  }

  function show(landmarks) {
    points = Object.fromEntries(Object.keys(LABELS).filter((name) => name in landmarks).map((name) => [name, landmarks[name]]));
    stage.replaceChildren(canvas, ...Object.keys(points).map(handle));
  }

  const poses = Object.entries(POSES).map(([label, shape]) => {
    const onclick = () => {
      show(Object.fromEntries(Object.entries(shape).map(([name, [dx, dy]]) => [name, [left + side * (0.5 + dx), top + side * (0.5 + dy)]])));
      stage.classList.add("fresh");
      stage.querySelector(".point").focus();
      changed(0);
    };
    return el("button", { type: "button", onclick }, label);
  });
  show(face?.landmarks ?? {});
  const hint = face ? "Drag a point to correct it, or Tab to it and use the arrow keys. To start afresh:" : "To place the points yourself, say which way the face looks:";
  return { node: el("div.stack", stage, el("p.soft", hint), el("div.row.poses", poses)), points: () => points };
}
