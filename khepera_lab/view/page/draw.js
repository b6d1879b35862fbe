// Shows a picture. Every word goes in as text, never as markup.
const $ = (id) => document.getElementById(id);
const HUES = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#26282b"];
const MAX_READING = 1023, TABLES = ["facts", "macros", "truth", "wire", "memory"], seen = {};

function hasChanged(name, value) {
  const before = seen[name];
  return before !== (seen[name] = JSON.stringify(value));
}

function write(node, text) {
  if (node.textContent !== String(text)) node.textContent = text;
}

function set(node, attributes) {
  for (const [name, value] of Object.entries(attributes)) {
    if (value === null) node.removeAttribute(name);
    else if (node.getAttribute(name) !== String(value)) node.setAttribute(name, value);
  }
}

// Gives `parent` a child for each item. Children are reused, so that little is laid out anew.
function list(parent, items, tagOf, update) {
  while (parent.children.length > items.length) parent.lastElementChild.remove();
  items.forEach((item, i) => {
    const old = parent.children[i], tag = tagOf(item);
    const node = old?.localName === tag ? old : document.createElementNS(parent.namespaceURI, tag);
    if (node !== old) old ? old.replaceWith(node) : parent.append(node);
    update(node, item);
  });
}

function section(id, items, tag, update) {
  $(id).closest("section").hidden = !items?.length;
  list($(id), items ?? [], () => tag, update);
}

function row(node, [name, value, isOn]) {
  list(node, [["dt", name], ["dd", value]], ([tag]) => tag, (cell, [, text]) => write(cell, text));
  node.classList.toggle("on", Boolean(isOn));
}

// See `sim.drawing.Shape`. A label is turned over, since the arena's y runs upwards.
function shapes(parent, items) {
  const isLabel = ([, points, width]) => points.length === 1 && !width;
  list(parent, items, (shape) => (isLabel(shape) ? "text" : "path"), (node, shape) => {
    const [colour, points, width, name] = shape;
    if (isLabel(shape)) {
      set(node, { fill: colour, transform: `translate(${points[0]}) scale(1 -1)` });
      return write(node, name);
    }
    const paint = { fill: width ? "none" : colour, stroke: colour, "stroke-width": width };
    set(node, { d: `M${points.join(" ")}h0`, "data-name": name || null, ...paint });
  });
}

// A jump, as when the robot is picked up, is no part of its path.
function pathThrough(points) {
  const isJump = ([x, y], before) => !before || Math.hypot(x - before[0], y - before[1]) > 60;
  return points.map((point, i) => (isJump(point, points[i - 1]) ? "M" : "L") + point).join("");
}

// Laying out the tables takes most of a browser's time, so a live page does that less often.
function draw(picture, path, withTables = true) {
  $("arena").parentNode.hidden = !picture.backdrop;
  if (picture.backdrop) {
    const [[left, bottom, width, height], fixtures] = picture.backdrop;
    set($("arena"), { viewBox: [left, -bottom - height, width, height], "font-size": Math.max(width, height) / 33 });
    shapes($("backdrop"), fixtures);
    shapes($("shapes"), picture.shapes);
    set($("path"), { d: pathThrough(path) });
  }
  for (const id of ["title", "hint", "worth"]) write($(id), picture[id] ?? "");
  for (const id of withTables ? TABLES : []) section(id, picture[id], "div", row);
  for (const id of ["proximity", "ambient"]) {
    section(id, picture[id], "div", (bar, reading) => {
      if (withTables) write(bar, reading);
      bar.style.setProperty("--share", `${(100 * reading) / MAX_READING}%`);
    });
  }
  section("state", picture.state, "li", (chip, [name, isOn]) => {
    write(chip, name);
    chip.classList.toggle("on", isOn);
  });
  $("image").parentNode.hidden = !picture.image?.length;
  if (hasChanged("image", picture.image) && picture.image?.length) {
    const pixels = Uint8ClampedArray.from(picture.image.flatMap((grey) => [grey, grey, grey, 255]));
    set($("image"), { width: picture.image.length });
    $("image").getContext("2d").putImageData(new ImageData(pixels, picture.image.length), 0, 0);
  }
}

function drawHistory({ curves, measure, messages }) {
  const lines = Object.entries(curves).filter(([, values]) => values.length);
  const all = lines.flatMap(([, values]) => values), hue = (i) => HUES[i % HUES.length];
  const [low, high] = [Math.min, Math.max].map((pick) => all.reduce((a, b) => pick(a, b), 0));
  const trials = Math.max(2, ...lines.map(([, values]) => values.length));
  const at = (value, i) => [36 + (258 * i) / (trials - 1), 95 - (88 * (value - low)) / (high - low || 1)];
  const label = (x, y, text) => ["text", { x, y, fill: "#555d66", "text-anchor": "end" }, text];
  const line = (d, stroke, width) => ["path", { d, stroke, fill: "none", "stroke-width": width }, ""];
  const marks = [
    line("M36 7V95H294", "#aab1b9", 1),
    ...[low, high].map((value) => label(32, at(value, 0)[1] + 3, Number(value.toPrecision(3)))),
    label(39, 107, 1),
    label(297, 107, trials),
    ...lines.map(([, values], i) => line(`M${values.map(at).join(" ")}h0`, hue(i), values[1] === undefined ? 5 : 2)),
  ];
  list($("curves"), marks, ([tag]) => tag, (node, [, attributes, text]) => { set(node, attributes); write(node, text); });
  section("legend", [...lines.entries()], "div", (node, [i, [name, values]]) => {
    row(node, [`━ ${name}`, `last ${Number(values.at(-1).toPrecision(4))}`]);
    node.firstChild.style.color = hue(i);
  });
  write($("measure"), measure);
  section("messages", messages.toReversed(), "li", write);
}
