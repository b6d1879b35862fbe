// Draws the charts of analysis/charts.py with Plotly, each when its section is first opened.
(() => {
  "use strict";
  const MAX_BANDS = 3; // more of them run together, so they wait until their curves are picked out
  const MAX_READINGS = 10; // that fit in one box under the pointer
  const BORDERS = { solid: "solid", dot: "dotted" };
  const CONFIG = {
    responsive: true, displaylogo: false, showSendToCloud: false,
    modeBarButtons: [["zoom2d", "resetScale2d"]],
  };

  // Plotly reads tags in any text, and a name is only text.
  const plain = (text) => text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");
  const wrapped = (text, width) => text.match(new RegExp(`\\S.{0,${width}}(?=\\s|$)|\\S{1,${width}}`, "gu")).map(plain).join("<br>");
  const number = (value) => Number(value).toLocaleString("en", Math.abs(value) < 1000 ? { maximumSignificantDigits: 4 } : { maximumFractionDigits: 0 });
  const percent = (value) => `${number(Math.round(1000 * value) / 10)}%`;
  const reading = (value, low, high, show = number) => show(value) + (low === null ? "" : ` (${show(low)} to ${show(high)})`);
  const axis = (title, more, width = 44) => ({ title: { text: wrapped(title, width), standoff: 8, font: { size: 13 } }, automargin: true, zeroline: false, gridcolor: "#e8ebee", ...more });
  const named = (names, width = 28) => ({ tickvals: names.map((_, i) => i), ticktext: names.map((name) => wrapped(name, width)) });

  function plot(area, traces, layout) {
    const font = { family: "system-ui, sans-serif", size: 13, color: "#1b1f24" };
    Plotly.react(area, traces, { font, showlegend: false, margin: { t: 24, r: 12, b: 44, l: 56 }, ...layout }, CONFIG);
  }

  function band(line) {
    const edge = { x: line.x, mode: "lines", line: { width: 0 }, hoverinfo: "skip" };
    return [{ ...edge, y: line.low }, { ...edge, y: line.high, fill: "tonexty", fillcolor: `${line.colour}26` }];
  }

  function curve(line, chart, withIntervals) {
    const reach = (ends) => ends.map((end, i) => (end === null ? null : Math.abs(end - line.y[i])));
    const bars = { array: reach(line.high), arrayminus: reach(line.low), color: line.colour, thickness: 1 };
    return {
      x: line.x, y: line.y,
      mode: chart.levels.length || line.x.length === 1 ? "lines+markers" : "lines",
      line: { color: line.colour, dash: line.dash, width: 2.2 },
      error_y: { ...bars, visible: withIntervals && chart.levels.length > 0 },
      text: line.y.map((y, i) => `${plain(line.name)}: ${reading(y, line.low[i], line.high[i])}`),
      hovertemplate: "%{text}<extra></extra>",
    };
  }

  function Curves(area, chart) {
    const picked = new Set();
    const isControl = (line, of) => [...of].some((other) => other.control === line.name);
    const isShown = (line) => (picked.size ? picked.has(line) || isControl(line, picked) : !line.is_aside);
    const legend = Object.assign(document.createElement("div"), { className: "picker" });
    const buttons = chart.lines.map((line) => {
      const button = Object.assign(document.createElement("button"), { type: "button", textContent: line.name });
      button.style.setProperty("--line", `3px ${BORDERS[line.dash] ?? "dashed"} ${line.colour}`);
      button.addEventListener("click", () => draw(picked.delete(line) || picked.add(line)));
      return legend.appendChild(button);
    });
    area.before(legend);

    function draw() {
      const shown = chart.lines.filter(isShown);
      const few = shown.filter((line) => !isControl(line, shown)).length <= MAX_BANDS;
      const withIntervals = few && (picked.size > 0 || chart.has_room_for_intervals);
      const bands = withIntervals && !chart.levels.length ? shown.flatMap(band) : [];
      chart.lines.forEach((line, i) => {
        buttons[i].setAttribute("aria-pressed", picked.has(line));
        buttons[i].classList.toggle("off", !isShown(line));
      });
      plot(area, [...bands, ...shown.map((line) => curve(line, chart, withIntervals))], {
        height: 340,
        hovermode: shown.length <= MAX_READINGS ? "x unified" : "closest",
        xaxis: axis(chart.x_label, chart.levels.length ? named(chart.levels, 14) : {}),
        yaxis: axis(chart.y_label),
      });
    }
    draw();
  }

  function Rows(area, chart) {
    const [least, most] = chart.span;
    const within = (end) => (end === null ? null : Math.min(Math.max(end, least), most));
    const show = chart.margin ? percent : number;
    const intervals = chart.labels.map((_, row) => {
      const ends = [within(chart.low[row]), within(chart.high[row])];
      const size = ends.map((end) => (end === least || end === most ? 9 : 0));
      const marker = { symbol: ["triangle-left", "triangle-right"], size, opacity: 1 };
      return { x: ends, y: [row, row], mode: "lines+markers", line: { color: "black", width: 1.5 }, marker, cliponaxis: false, hoverinfo: "skip" };
    });
    const [x, y, color] = [0, 1, 2].map((part) => chart.dots.map((dot) => dot[part]));
    const dots = { x, y, mode: "markers", marker: { color, opacity: 0.6 }, text: x.map(number), hoverinfo: "text" };
    const estimates = {
      x: chart.values, y: chart.labels.map((_, row) => row), mode: "markers", hoverinfo: "text",
      marker: { symbol: "diamond", color: "black", size: 9 },
      text: chart.labels.map((name, i) => `${plain(name)}: ${reading(chart.values[i], chart.low[i], chart.high[i], show)}`),
    };
    const upright = { yref: "paper", y0: 0, y1: 1, layer: "below" };
    const shapes = [
      { ...upright, type: "rect", x0: -chart.margin, x1: chart.margin, fillcolor: "#56b4e94d", line: { width: 0 } },
      { ...upright, type: "line", x0: 0, x1: 0, line: { dash: "dot", width: 1 } },
    ];
    const isNarrow = area.clientWidth < 600;
    plot(area, [dots, ...intervals, estimates], {
      height: 100 + (isNarrow ? 40 : 30) * chart.labels.length,
      shapes: chart.margin ? shapes : [],
      xaxis: axis(chart.x_label, { range: chart.span, tickformat: chart.margin ? "~%" : "" }, isNarrow ? 26 : 70),
      yaxis: { ...named(chart.labels, isNarrow ? 20 : 50), range: [chart.labels.length - 0.5, -0.5], automargin: true, zeroline: false, showgrid: false, ticklabelstandoff: 8 },
    });
  }

  function HeatMap(area, chart) {
    const text = chart.cells.map((row) => row.map((cell) => (cell === null ? "" : number(cell))));
    const cells = {
      type: "heatmap", z: chart.cells, text, texttemplate: "%{text}", hoverinfo: "text", xgap: 2, ygap: 2,
      colorscale: "Viridis", reversescale: !chart.higher_is_better, colorbar: { thickness: 12, outlinewidth: 0 },
    };
    plot(area, [cells], {
      height: 110 + 44 * chart.rows.length,
      xaxis: axis(chart.x_label, { ...named(chart.columns, 14), showgrid: false }),
      yaxis: axis(chart.y_label, { ...named(chart.rows), showgrid: false, autorange: "reversed" }),
    });
  }

  function drawVisible() {
    for (const area of document.querySelectorAll(".chart:empty")) {
      if (area.closest("details:not([open])")) continue;
      const chart = JSON.parse(area.nextElementSibling.textContent);
      ({ Curves, Rows, HeatMap })[chart.kind](area, chart);
    }
  }

  addEventListener("toggle", drawVisible, true);
  addEventListener("beforeprint", () => {
    document.querySelectorAll("details").forEach((section) => { section.open = true; });
    drawVisible();
  });
  drawVisible();
})();
