"use strict";
const element = (id) => document.getElementById(id);
const trial = JSON.parse(element("trial").textContent);
const time = element("time");
let playing = null;

const indexAt = (rows, seconds) => Math.max(rows.findLastIndex((row) => row[0] <= seconds), 0);

function light(list, isOn) {
  [...element(list).children].forEach((item, i) => item.classList.toggle("on", isOn(i)));
}

function drawArena(index) {
  const [, x, y, heading, jaws, reach, ...balls] = trial.poses[index];
  const side = jaws / 2 + 2;
  element("robot").setAttribute("transform", `translate(${x} ${y}) rotate(${heading})`);
  element("fingers").setAttribute("d", reach ? `M${reach} ${side}H${Math.max(reach - 45, -6)}V${-side}H${reach}` : "");
  element("path").setAttribute("points", trial.poses.slice(0, index + 1).map((pose) => pose.slice(1, 3)).join(" "));
  document.querySelectorAll(".ball").forEach((ball, i) => {
    ball.setAttribute("transform", `translate(${balls[2 * i]} ${balls[2 * i + 1]})`);
  });
}

function draw() {
  const seconds = time.valueAsNumber;
  const decision = indexAt(trial.decisions, seconds);
  const [, state, macro] = trial.decisions[decision];
  element("clock").textContent = `${seconds.toFixed(1)} s, decision ${decision + 1} of ${trial.decisions.length}`;
  light("features", (bit) => Boolean((state >> bit) & 1));
  light("running", (i) => i === macro);
  if (trial.poses.length) drawArena(indexAt(trial.poses, seconds));
}

const atEnd = () => time.valueAsNumber > trial.seconds - 0.001;

function toggle() {
  const STEP_MS = 40;
  if (!playing && atEnd()) time.value = 0;
  playing = playing ? clearInterval(playing) : setInterval(() => {
    time.valueAsNumber += (element("speed").value * STEP_MS) / 1000;
    draw();
    if (atEnd()) toggle();
  }, STEP_MS);
  element("play").textContent = playing ? "Pause" : "Play";
}

element("play").addEventListener("click", toggle);
time.addEventListener("input", draw);
draw();
