"use strict";
const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const viewCount = data.eyes.length;
const style = getComputedStyle(document.documentElement);
const ink = (name) => style.getPropertyValue(`--${name}`).trim();
const SCORE_COLORS = [[0, "#dfe7e4"], [0.5, "#4fb39a"], [1, "#084c45"]];
const CONFIG = { displayModeBar: false, responsive: true };

function unpack(text, Type) {
  return new Type(Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0)).buffer);
}

function thirds(values) {
  const size = values.length / 3;
  return [0, 1, 2].map((part) => values.subarray(part * size, (part + 1) * size));
}

const [xs, ys, zs] = thirds(
  Float32Array.from(unpack(data.mesh.vertices, Int16Array), (value) => value / data.mesh.steps));
const corners = thirds(unpack(data.mesh.faces, Uint32Array));
const rgb = data.mesh.colors && unpack(data.mesh.colors, Uint8Array);
const vertexColors = rgb && Array.from(xs, (_, i) => `rgb(${rgb.subarray(3 * i, 3 * i + 3)})`);

function facesBefore(view) {
  const after = data.mesh.facesAfter;
  return view === 0 ? 0 : after[Math.min(view, after.length) - 1];
}

function meshTrace(firstView, endView, paint) {
  const [i, j, k] = corners.map((c) => c.subarray(facesBefore(firstView), facesBefore(endView)));
  return {
    type: "mesh3d", x: xs, y: ys, z: zs, i, j, k, visible: i.length > 0, hoverinfo: "skip",
    lighting: { ambient: 0.62, diffuse: 0.6, specular: 0.04, fresnel: 0.05,
                facenormalsepsilon: 0, vertexnormalsepsilon: 0 },
    lightposition: { x: 1e4, y: 2e4, z: 3e4 }, ...paint,
  };
}

function inSpace(points, look) {
  const [x, y, z] = [0, 1, 2].map((axis) => points.map((point) => point && point[axis]));
  return { type: "scatter3d", x, y, z, hoverinfo: "skip", ...look };
}

function onMap(points, look) {
  const degrees = (radians) => (radians * 180) / Math.PI;
  return {
    x: points.map(([x, y]) => ((degrees(Math.atan2(y, x)) + 362) % 360) - 2),
    y: points.map(([x, y, z]) => degrees(Math.atan2(z, Math.hypot(x, y)))),
    mode: "markers", hoverinfo: "skip", cliponaxis: false, ...look,
  };
}

/** The edges of a camera's pyramid, as one line with a gap after it. */
function frustum(view) {
  const eye = data.eyes[view];
  const [a, b, c, d] = [[-1, -1], [1, -1], [1, 1], [-1, 1]].map(([right, down]) =>
    data.rotations[view].map(([x, y, z], axis) =>
      eye[axis] + 0.055 * right * x + 0.04 * down * y + 0.085 * z));
  return [eye, a, b, eye, c, b, null, c, d, eye, null, d, a, null];
}

/** Candidates, coloured by score, with marks on those refused and those the rig failed at. */
function candidateTraces(step, place, size) {
  const positions = step.candidates || data.candidates;
  const at = (views) => views.map((view) => positions[view]);
  const flat = place === onMap;
  const cross = { symbol: flat ? "x-thin" : "x", size: flat ? size + 3 : 3, color: ink("refused"),
                  line: { color: ink("refused"), width: flat ? 2.5 : 0 } };
  return [
    place(at(step.open), {
      mode: "markers", hoverinfo: "text",
      text: step.open.map((view, i) => `candidate ${view}: ${step.scores[i]}`),
      marker: { size, color: step.scores, colorscale: SCORE_COLORS },
    }),
    place(at(step.refused === null ? [] : [step.refused]), { mode: "markers", marker: cross }),
    place(at(step.failed), {
      mode: "markers", marker: { symbol: "square-open", size: size + 2, color: ink("refused") },
    }),
  ];
}

function drawScene(view) {
  const step = data.steps[view];
  const shown = (layer) => byId(`show-${layer}`)?.checked;
  const taken = [...Array(Math.min(view + 1, viewCount)).keys()];
  const traces = [meshTrace(0, view, rgb ? { vertexcolor: vertexColors } : { color: "#b4bdc7" })];
  byId("added-layer").hidden = view === viewCount;
  if (shown("added")) traces.push(meshTrace(view, view + 1, { color: ink("added") }));
  if (shown("missing")) {
    traces.push(inSpace(step ? step.missing : data.lastMissing, {
      mode: "markers", marker: { size: 2, color: ink("missing"), opacity: 0.6 },
    }));
  }
  if (shown("cameras")) {
    traces.push(
      inSpace(taken.map((i) => data.eyes[i]), {
        mode: viewCount <= 30 ? "lines+text" : "lines", text: taken.map((i) => `${i + 1}`),
        line: { color: "#aebfd8", width: 2 }, textfont: { color: ink("taken"), size: 13 },
      }),
      inSpace(taken.flatMap(frustum), { mode: "lines", line: { color: ink("taken"), width: 3 } }),
      ...(step ? candidateTraces(step, inSpace, step.open.length > 60 ? 3 : 5) : []));
  }
  const reach = 1.15 * Math.max(0.7, ...data.eyes.concat(data.candidates).flat().map(Math.abs));
  const axis = { visible: false, range: [-reach, reach] };
  const narrowness = Math.max(1, (1.15 * byId("scene").clientHeight) / byId("scene").clientWidth);
  const away = shown("cameras") ? narrowness : 0.55 / reach;
  // Look from beside the cameras' mean direction, which is the side that was seen.
  const sum = (index) => data.eyes.reduce((total, eye) => total + eye[index], 0);
  const oneSided = Math.hypot(sum(0), sum(1)) > 0.5 * viewCount;
  const azimuth = (oneSided ? Math.atan2(sum(1), sum(0)) : 0) + 0.4;
  const eye = { x: away * Math.cos(azimuth), y: away * Math.sin(azimuth), z: 0.45 * away };
  return Plotly.react("scene", traces, {
    margin: { l: 0, r: 0, t: 0, b: 0 }, showlegend: false, uirevision: `${shown("cameras")}`,
    scene: { xaxis: axis, yaxis: axis, zaxis: axis, aspectmode: "cube", camera: { eye } },
  }, CONFIG);
}

function chartLayout(xaxis, yaxis) {
  const shared = { fixedrange: true, gridcolor: "#eceff2", zeroline: false, automargin: true };
  return {
    margin: { l: 10, r: 12, t: 12, b: 10 }, showlegend: false,
    font: { family: "system-ui, sans-serif", color: ink("soft") },
    xaxis: { ...shared, ...xaxis }, yaxis: { ...shared, ...yaxis },
  };
}

function drawMap(view) {
  const step = data.steps[view];
  const size = data.candidates.length > 60 ? 8 : 15;
  const ring = { symbol: "circle-open", size: size + 8, color: ink("taken"), line: { width: 2.5 } };
  const traces = [
    onMap(step?.candidates || data.candidates, { marker: { size: 3, color: "#c5ccd4" } }),
    ...(step ? candidateTraces(step, onMap, size) : []),
    onMap(data.eyes.slice(0, view), {
      mode: "markers+text", text: data.eyes.map((_, i) => `${i + 1}`),
      marker: { size: 17, color: ink("taken") }, textfont: { color: "white", size: 10 },
    }),
    onMap(data.eyes.slice(view, view + 1), { marker: ring }),
  ];
  Plotly.react("map", traces, chartLayout(
    { title: { text: "azimuth" }, range: [-18, 366], dtick: 90, ticksuffix: "°" },
    { title: { text: "elevation" }, dtick: 30, ticksuffix: "°" }), CONFIG);
}

function drawByView(id, series, yaxis) {
  const traces = series.filter(({ y }) => y?.some((value) => value !== null));
  if (!traces.length) return;
  byId(id).parentElement.hidden = false;
  const layout = chartLayout(
    { title: { text: "view" }, dtick: Math.ceil(viewCount / 12), range: [0.5, viewCount + 0.5] }, yaxis);
  Plotly.newPlot(id, traces.map((trace) => ({ x0: 1, dx: 1, ...trace })),
    { ...layout, showlegend: true, legend: { orientation: "h", y: 1.02, yanchor: "bottom" } }, CONFIG);
}

function show(view) {
  byId("step").value = view;
  byId("previous").disabled = view === 0;
  byId("next").disabled = view === viewCount;
  document.querySelectorAll(".story").forEach((story, i) => { story.hidden = i !== view; });
  rows.forEach((row, i) => row.classList.toggle("current", i === view));
  drawMap(view);
  drawScene(view).then(() => { document.body.dataset.view = view; });
}

const rows = document.querySelectorAll("tbody tr");
const current = () => Number(byId("step").value);
byId("previous").onclick = () => show(current() - 1);
byId("next").onclick = () => show(current() + 1);
document.querySelectorAll("input").forEach((input) => { input.oninput = () => show(current()); });
rows.forEach((row, view) => {
  row.onclick = () => {
    show(view);
    byId("scene").scrollIntoView({ behavior: "smooth", block: "nearest" });
  };
});

drawByView("coverage", [
  { name: "of the true surface", y: data.coverage, mode: "lines+markers", line: { color: ink("taken") } },
  { name: "of what can be seen, estimated", y: data.completeness, mode: "lines+markers",
    line: { color: "#4fb39a", dash: "dot" } },
], { tickformat: ".0%", range: [0, 1.04] });
const sigmas = (refused) => data.steps.map((s) => ((s.refused !== null) === refused ? s.sigma : null));
drawByView("sigma", [
  { name: "accepted", y: sigmas(false), type: "bar", marker: { color: "#4fb39a" }, width: 0.6, offset: -0.3 },
  { name: "refused", y: sigmas(true), type: "bar", marker: { color: "#e59a9a" }, width: 0.6, offset: -0.3 },
  { name: "limit", y: data.steps.map((step) => step.limit), mode: "lines", line: { color: ink("ink"), dash: "dash" } },
], { range: [0, 1.04] });
dispatchEvent(new Event("resize"));
show(viewCount);
