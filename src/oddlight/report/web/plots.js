// The interactive plots.

/** Plotly reads a little HTML in its labels, so users' text is escaped on the way in. */
const plain = (text) => String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

function axis(title, more = {}) {
  return {
    title: { text: title, standoff: 4, font: { size: 12 } }, automargin: true, zeroline: false, gridcolor: "#eef0f5",
    linecolor: "#c9cfdb", ticks: "outside", ticklen: 3, tickcolor: "#c9cfdb", exponentformat: "none", ...more,
  };
}

function plot(element, traces, layout, config = {}) {
  const common = {
    margin: { l: 48, r: 8, t: 22, b: 36 }, hovermode: "closest",
    font: { family: getComputedStyle(document.body).fontFamily, size: 11.5, color: "#5c6679" },
    legend: { orientation: "h", x: 0, y: 1, yanchor: "bottom" },
    modebar: { bgcolor: "rgba(0,0,0,0)", color: "#aab2c2", activecolor: "#3556c9" },
  };
  return Plotly.react(element, traces, { ...common, ...layout }, {
    responsive: true, displaylogo: false, showTips: false, toImageButtonOptions: { scale: 3 },
    modeBarButtons: [["zoom2d", "pan2d", "resetScale2d", "toImage"]], ...config,
  });
}

/** Plotly keeps listeners on the window until it is told that a plot is gone. */
function clearPlots(element) {
  element.querySelectorAll(".js-plotly-plot").forEach((old) => Plotly.purge(old));
}

/** One band's points; `place` gives the abscissas at which a time is drawn. */
function bandTrace(band, place, crowded) {
  const colour = bandColour(band.name), negative = new Set(band.negative);
  const rows = band.time.flatMap((time, index) => place(time).map((x) => ({ x, index })));
  return {
    name: plain(band.name), legendgroup: band.name, mode: "markers",
    x: rows.map((row) => row.x), y: rows.map((row) => band.mag[row.index]),
    customdata: rows.map((row) => band.time[row.index]),
    error_y: { array: rows.map((row) => band.err[row.index]), width: 0, thickness: 1, color: colour + (crowded ? "33" : "77") },
    marker: {
      color: colour, size: crowded ? 4 : 6.5, opacity: 0.9,
      symbol: negative.size ? rows.map((row) => negative.has(row.index) ? "circle-open" : "circle") : "circle",
    },
    hovertemplate: "%{y:.3f} ± %{error_y.array:.3f} mag<br>MJD %{customdata:.4f}",
  };
}

function limitTrace(band) {
  return {
    name: `${plain(band.name)} limit`, legendgroup: band.name, showlegend: !band.time.length, mode: "markers",
    x: band.limit_time, y: band.limit_mag, hovertemplate: "fainter than %{y:.2f}<br>MJD %{x:.3f}",
    marker: { color: bandColour(band.name), symbol: "triangle-down", size: 7, opacity: 0.28 },
  };
}

function fitTraces(fits, abscissa) {
  const colour = (fit) => fits.length === 1 ? "#1b2333" : bandColour(fit.band);
  return fits.map((fit, index) => ({
    name: plain(fit.model), legendgroup: fit.model, mode: "lines", hoverinfo: "skip", ...abscissa(fit),
    showlegend: fits.findIndex((other) => other.model === fit.model) === index,
    line: { color: colour(fit), width: 1.5 }, opacity: 0.65,
  }));
}

const padded = ([low, high], share, least) => {
  const pad = Math.max((high - low) * share, least);
  return [low - pad, high + pad];
};

function magnitudeAxis(mags) {
  return axis(overview.magnitude, { range: padded(extent(mags), 0.09, 0.05).reverse() });
}

function plotCurve(element, curve, fits) {
  const span = padded(extent(curve.bands.flatMap((band) => band.time)), 0.08, 2);
  const inView = (band) => band.limit_mag.filter((_, i) => band.limit_time[i] > span[0] && band.limit_time[i] < span[1]);
  const mags = curve.bands.flatMap((band) => band.mag), [bright, faint] = extent(mags);
  const telling = curve.bands.flatMap(inView).filter((mag) => mag > bright && mag < faint + 1);
  plot(element, [
    ...curve.bands.filter((band) => band.limit_time.length).map(limitTrace),
    ...curve.bands.map((band) => bandTrace(band, (time) => [time], mags.length > 250)),
    ...fitTraces(fits.filter((fit) => !fit.folded), (fit) => ({ x: fit.x, y: fit.mag })),
  ], { xaxis: axis("MJD", { range: span, tickformat: "~f" }), yaxis: magnitudeAxis([...mags, ...telling]), showlegend: true });
}

function plotFolded(element, curve, period, fits) {
  const mags = curve.bands.flatMap((band) => band.mag);
  const twice = (time) => [0, 1].map((turn) => turn + phaseOf(time, curve.epoch, period));
  const repeated = (fit) => {
    const shift = phaseOf(0, curve.epoch, period), turns = [-1, 0, 1];
    return { x: turns.flatMap((turn) => fit.x.map((x) => x + shift + turn)), y: turns.flatMap(() => fit.mag) };
  };
  plot(element, [
    ...curve.bands.map((band) => bandTrace(band, twice, mags.length > 125)),
    ...fitTraces(fits.filter((fit) => fit.folded), repeated),
  ], { xaxis: axis(`Phase at ${number(period, 7)} days`, { range: [0, 2] }), yaxis: magnitudeAxis(mags), showlegend: true });
}

async function plotPeriodogram(element, { period: periods, power }, best, choose) {
  const marker = { type: "line", x0: best, x1: best, yref: "paper", y0: 0, y1: 1, layer: "below", line: { color: "#ffc9a8", width: 5 } };
  await plot(element, [{
    x: periods, y: power, mode: "lines", line: { color: "#3556c9", width: 1 },
    hovertemplate: "%{x:.6~g} days<extra></extra>",
  }], {
    xaxis: axis("Period (days)", { type: "log", dtick: 1 }), yaxis: axis("Power", { rangemode: "tozero" }),
    shapes: best ? [marker] : [],
  });
  element.on?.("plotly_click", (event) => choose(event.points[0].x));
}

/** A class's scores, beside what normal objects would give: a score is -log10 of a p-value. */
function plotScores(element, histogram) {
  const edges = overview.score_edges, total = histogram.reduce((a, b) => a + b, 0);
  const middles = histogram.map((_, i) => (edges[i] + edges[i + 1]) / 2);
  const limit = -Math.log10(overview.threshold);
  plot(element, [{
    type: "bar", x: middles, y: histogram, hovertemplate: "%{y}<extra></extra>",
    marker: { color: middles.map((middle) => middle > limit ? "#e8703a" : "#9aabe0") },
  }, {
    mode: "lines", x: middles, hoverinfo: "skip", line: { color: "#1b2333", width: 1, dash: "dot" },
    y: histogram.map((_, i) => total * (10 ** -edges[i] - 10 ** -edges[i + 1])),
  }], {
    xaxis: axis("Score (dotted: if all were normal)", { fixedrange: true }),
    bargap: 0.08, margin: { l: 34, r: 4, t: 8, b: 34 }, showlegend: false,
    yaxis: axis("", { type: "log", dtick: 1, fixedrange: true, range: [-0.3, Math.log10(Math.max(...histogram, 5)) + 0.2] }),
  }, { displayModeBar: false });
}
