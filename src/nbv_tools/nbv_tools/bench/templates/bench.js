// For charts about one method, in greys so that no line is taken for another method's.
const GREYS = ["#1c2430", "#9aa4b2", "#566173"];
const byId = (id) => document.getElementById(id);
// Plotly reads tags in names, and names come from the user.
const asText = (name) => name.replaceAll("&", "&amp;").replaceAll("<", "&lt;");

function plot(id, traces, x, y, layout = {}) {
  const entryWidth = 50 + 7 * Math.max(...traces.map(({ name }) => name.length));
  const legendColumns = Math.max(1, Math.floor((byId(id).clientWidth - 100) / entryWidth));
  const legendHeight = 20 + 20 * Math.ceil(traces.length / legendColumns);
  Plotly.react(id, traces, {
    height: 280 + legendHeight, margin: { l: 55, r: 45, t: legendHeight, b: 45 }, colorway: GREYS,
    xaxis: { title: { text: x }, fixedrange: true }, yaxis: { title: { text: y }, fixedrange: true },
    legend: { orientation: "h", y: 1.02, yanchor: "bottom", maxheight: legendHeight, font: { size: 11 } },
    ...layout,
  }, { responsive: true, displayModeBar: false });
}

function showGroup() {
  const name = byId("group").value, methods = Object.entries(groups[name].methods);
  for (const section of document.querySelectorAll("[data-group]"))
    section.hidden = section.dataset.group !== name;
  const lines = (key) => methods.map(([label, method]) => ({
    name: asText(label), x0: 1, y: method[key], mode: "lines",
    line: { color: colors[label], dash: label === "oracle" ? "dot" : "solid" },
  }));
  plot("coverage", lines("curve"), "views", "share of the surface");
  plot("behind", lines("gap_by_view"), "views", "share of the surface");
  const studied = methods.filter(([, method]) => method.study), chosen = byId("studied").value;
  byId("studied").replaceChildren(
    ...studied.map(([label]) => new Option(label, label, false, label === chosen)));
  byId("study").hidden = !studied.length;
  if (!studied.length) return;
  plot("risk", studied.map(([label, { study }]) => {
    const { kept, accuracy } = study.by_limit.sigma_accuracy;
    const y = accuracy.map((share) => 1 - share);
    return { name: asText(label), x: kept, y, mode: "lines", line: { color: colors[label] } };
  }), "share accepted", "share wrong");
  showStudy();
}

function showStudy() {
  const { study } = groups[byId("group").value].methods[byId("studied").value];
  const { edges } = study.by_sigma_accuracy, middles = edges.slice(1).map((edge) => edge - 0.05);
  plot("histogram", ["right", "wrong"].map((name) => (
    { name, type: "bar", x: middles, y: study.by_sigma_accuracy[name] })), "σ_accuracy", "decisions");
  for (const [sigma, curve] of Object.entries(study.by_limit))
    plot(`${sigma}-limit`, [
      { name: "accuracy", x: curve.limit, y: curve.accuracy, mode: "lines" },
      { name: "share kept", x: curve.limit, y: curve.kept, mode: "lines" },
      { name: "error (right axis)", x: curve.limit, y: curve.error, mode: "lines", line: { dash: "dot" }, yaxis: "y2" },
    ], "limit", "share", { yaxis2: { overlaying: "y", side: "right", showgrid: false, tickmode: "auto" } });
  for (const [sigma, fits] of Object.entries(study.fits))
    for (const [error, { slope, intercept, r2 }] of Object.entries(fits)) {
      const x = study.scatter[sigma], ends = [Math.min(...x), Math.max(...x)];
      plot(`${sigma}-${error}`, [
        { name: "decisions", x, y: study.scatter[error], mode: "markers", marker: { size: 4, opacity: 0.5 } },
        { name: `fit, R² = ${r2.toFixed(2)}`, x: ends, y: ends.map((end) => slope * end + intercept), mode: "lines" },
      ], sigma.replace("sigma", "σ"), "error");
    }
  byId("formulas").replaceChildren();
  for (const [name, { error, accuracy }] of Object.entries(study.formulas)) {
    const row = byId("formulas").insertRow();
    for (const text of [name, error.toPrecision(3), (100 * accuracy).toFixed(1)])
      row.insertCell().textContent = text;
  }
}

byId("group").onchange = showGroup;
byId("studied").onchange = showStudy;
// Also after Back, when a browser may have put earlier choices back in the controls.
addEventListener("pageshow", showGroup);
showGroup();
