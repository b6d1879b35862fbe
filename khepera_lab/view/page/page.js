// Asks for pictures, and passes on what the user does. Beside what draw.js shows, a picture may have:
// `at` and `trail`, the robot's place and whose path that is; `controls`, each [label, action, argument] or
// [label, action, chosen, options]; `notice`; `news`, which changes with the history; `films`, their titles;
// and `drive` and `drag`, whether those are allowed.
const FRAME_MS = 1000 / 30, TABLES_MS = 200, NOTICE_MS = 6000, MAX_PATH = 1500;
const ARROWS = { ArrowUp: [1, 0], ArrowDown: [-1, 0], ArrowLeft: [0, 1], ArrowRight: [0, -1] };
const KEYS = { ...ARROWS, KeyW: [1, 0], KeyS: [-1, 0], KeyA: [0, 1], KeyD: [0, -1] };
const embedded = JSON.parse($("film").textContent), held = new Set(), waiting = [];
let socket, live = {}, path = [], film = null, playedMs = null, dragged = null, remark = ["", 0];

function call(name, ...values) {
  if (embedded) return Promise.resolve(name === "frame" ? embedded.frames[values[1]] : embedded);
  if (socket.readyState === WebSocket.OPEN) socket.send(JSON.stringify([name, ...values]));
  return new Promise((resolve) => waiting.push(resolve));
}

function say(text) {
  remark = [text, performance.now() + NOTICE_MS];
}

function notify(text) {
  $("notice").hidden = !text;
  write($("notice"), text ?? "");
}

const act = async (...message) => say((await call(...message)) ?? (remark[1] > performance.now() ? remark[0] : ""));
const options = (select, pairs) => select.replaceChildren(...pairs.map(([value, text]) => new Option(text, value)));

function control(node, [label, action, chosen, choices]) {
  if (!choices) write(node, label);
  else if (!node.length) options(node, choices);
  Object.assign(node, { ariaLabel: label, disabled: !action, value: chosen ?? "" });
  node[choices ? "onchange" : "onclick"] = () => {
    act(action, ...(chosen === undefined ? [] : [choices ? node.value : chosen]));
    node.value = chosen ?? "";
    node.blur(); // or the keys would go to it
  };
}

// A hidden tab paints nothing, but its title should still tell of a call for the operator.
function nextPaint() {
  return new Promise((resolve) => {
    const request = requestAnimationFrame((now) => { clearTimeout(timer); resolve(now); });
    const timer = setTimeout(() => { cancelAnimationFrame(request); resolve(performance.now()); }, 250);
  });
}

async function showLive() {
  if (hasChanged("trail", live.trail)) path = [];
  if (live.at && !(Math.hypot(...live.at.map((mm, i) => mm - path.at(-1)?.[i])) < 3)) path.push(live.at);
  if (path.length > MAX_PATH) path.shift();
  draw(live, path, hasChanged("tables", Math.floor(performance.now() / TABLES_MS)));
  if (!hasChanged("news", live.news)) return;
  const history = await call("history"), { learner, outcome, reward } = $("correct").elements;
  drawHistory(history);
  $("correct").parentNode.hidden = !history.outcomes.length;
  reward.parentNode.hidden = !history.rewarded;
  for (const [select, names] of [[learner, history.learners], [outcome, history.outcomes]]) {
    if (hasChanged(select.name, names)) options(select, names.map((name) => [name, name]));
  }
}

async function showFilm(now) {
  if (hasChanged("films", live.films)) {
    options($("films"), [...live.films.entries()]);
    $("films").value = live.first ?? 0;
  }
  $("films").hidden = live.films.length < 2;
  const number = Number($("films").value), tick = $("tick");
  if (hasChanged("film", number)) {
    draw({ title: $("films").selectedOptions[0].text }, []);
    film = await call("film", number);
    [tick.value, tick.max, playedMs] = [0, (film?.seconds.length ?? 1) - 1, null];
  }
  if (!film) return;
  if (playedMs !== null) {
    const reached = film.seconds[tick.value] + ((now - playedMs) / 1000) * $("rate").value;
    while (film.seconds[tick.valueAsNumber + 1] <= reached) tick.valueAsNumber++;
    playedMs = tick.value === tick.max ? null : now - ((reached - film.seconds[tick.value]) * 1000) / $("rate").value;
  }
  write($("play"), playedMs === null ? "Play" : "Pause");
  const index = tick.valueAsNumber, stride = Math.ceil(film.path.length / MAX_PATH);
  if (!hasChanged("tick", [number, index])) return;
  const walked = film.path.slice(0, index + 1).filter((_, i) => i % stride === 0 || i === index);
  draw({ ...film, ...(await call("frame", number, index)) }, walked);
}

async function watch() {
  for (let due = 0; ; ) {
    const now = await nextPaint();
    if (now < due - 2) continue;
    due = Math.max(due + FRAME_MS, now);
    if (held.size) steer();
    if (dragged?.to) act("place", dragged.name, ...dragged.to);
    if (dragged) dragged.to = null;
    live = (await call("look")) ?? live;
    if (hasChanged("controls", live.controls)) {
      list($("controls"), live.controls ?? [], (each) => (each[3] ? "select" : "button"), control);
    }
    [$("player").hidden, $("stop").hidden] = [!live.films, Boolean(live.films)];
    document.body.classList.toggle("draggable", Boolean(live.drag));
    await (live.films ? showFilm(performance.now()) : showLive());
    if (socket?.readyState > WebSocket.OPEN) return;
    notify([live.notice, performance.now() < remark[1] && remark[0]].filter(Boolean).join(" "));
    if (hasChanged("notice", live.notice)) document.title = live.notice ? `● ${live.notice}` : "Khepera";
  }
}

function steer() {
  const sum = (axis) => Math.sign([...held].reduce((total, key) => total + KEYS[key][axis], 0));
  call("steer", sum(0), sum(1));
}

function letGo() {
  if (!held.size) return;
  held.clear();
  steer();
}

$("stop").onclick = () => { letGo(); act("stop"); };
for (const name of ["blur", "contextmenu", "visibilitychange"]) addEventListener(name, letGo);
onkeyup = (event) => held.delete(event.code) && steer();
onkeydown = (event) => {
  if (event.code === "Escape" && !$("stop").hidden) return $("stop").click();
  if (event.metaKey || event.ctrlKey || event.altKey) return letGo(); // such a chord can swallow the key's release
  if (!live.drive || !KEYS[event.code] || event.target.matches("input, select")) return;
  event.preventDefault();
  if (!event.repeat) { held.add(event.code); steer(); }
};

$("arena").onpointerdown = (event) => { dragged = { name: event.target.dataset.name }; };
onpointerup = onpointercancel = () => {
  if (dragged?.to) act("place", dragged.name, ...dragged.to);
  dragged = null;
};
onpointermove = (event) => {
  if (!dragged) return;
  const { x, y } = new DOMPoint(event.x, event.y).matrixTransform($("shapes").getScreenCTM().inverse());
  dragged.to = [x, y, event.shiftKey];
};

$("play").onclick = () => {
  if (playedMs === null && $("tick").value === $("tick").max) $("tick").value = 0;
  playedMs = playedMs === null ? performance.now() : null;
};
$("correct").onsubmit = (event) => {
  event.preventDefault();
  const { learner, run, trial, outcome, reward } = event.target.elements;
  act("correct", learner.value, run.valueAsNumber, trial.valueAsNumber, outcome.value, reward.valueAsNumber);
};

if (embedded) {
  document.body.classList.add("embedded");
  new ResizeObserver(() => frameElement?.style.setProperty("height", `${document.body.offsetHeight + 1}px`)).observe(document.body);
  watch();
} else {
  socket = new WebSocket(`ws://${location.host}${location.pathname}`);
  socket.onopen = watch;
  socket.onmessage = ({ data }) => {
    const { result, error } = JSON.parse(data);
    if (error) say(`Not done: ${error}`);
    waiting.shift()(result);
  };
  socket.onclose = () => {
    document.body.classList.add("over");
    notify("The command has ended, or the connection is lost. This page no longer shows or controls anything.");
  };
}
