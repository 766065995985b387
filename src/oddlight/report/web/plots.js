// The interactive plots.

/** Plotly reads a little HTML in its labels, so users' text is escaped on the way in. */
const plain = (text) => String(text).replaceAll("&", "&amp;").replaceAll("<", "&lt;").replaceAll(">", "&gt;");

const TOUCH = matchMedia("(pointer: coarse)").matches;

function axis(title, more = {}) {
  return {
    title: { text: title, standoff: 4, font: { size: 12 } }, automargin: true, zeroline: false, gridcolor: "#eef0f5",
    linecolor: "#c9cfdb", ticks: "outside", ticklen: 3, tickcolor: "#c9cfdb", exponentformat: "none", ...more,
  };
}

function plot(element, traces, layout, config = {}) {
  const common = {
    margin: { l: 48, r: 8, t: 22, b: 36 }, hovermode: "closest",
    dragmode: TOUCH ? false : "zoom", // a finger scrolls the page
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

const UNITS = {
  magnitude: { times: "time", values: "mag", errors: "err", format: "%{y:.3f} ± %{error_y.array:.3f} mag" },
  flux: { times: "flux_time", values: "flux", errors: "flux_err", format: "%{y:.4~r} ± %{error_y.array:.2~r} µJy" },
};
const SAME_EPOCH_DAYS = 0.001;
const toFlux = (mag) => 10 ** (0.4 * (23.9 - mag));
const allOf = (curve, series) => curve.bands.flatMap((band) => band[series] ?? []);
const bandName = (band) => plain(band.name) + (band.scored ? "" : " (not scored)");

/** Each band's points, and rings around those of concern. `place` gives a time's abscissas. */
function pointTraces(curve, { times, values, errors, format }, place, concerns) {
  const crowded = allOf(curve, times).length * place(0).length > 250, rings = [];
  const traces = curve.bands.filter((band) => band[times]?.length).map((band) => {
    const colour = bandColour(band.name), negative = new Set(values === "mag" ? band.negative : []);
    const shape = band.scored ? "circle" : "x-thin";
    const rows = band[times].flatMap((time, index) => place(time).map((x) => ({ x, y: band[values][index], time, index })));
    for (const row of rows) {
      const concern = concerns.find(({ time }) => Math.abs(time - row.time) < SAME_EPOCH_DAYS);
      if (concern) rings.push({ ...row, text: concern.text });
    }
    return {
      name: bandName(band), legendgroup: band.name, mode: "markers",
      x: rows.map((row) => row.x), y: rows.map((row) => row.y), customdata: rows.map((row) => row.time),
      error_y: { array: rows.map((row) => band[errors][row.index]), width: 0, thickness: 1, color: colour + (crowded ? "33" : "77") },
      marker: {
        color: colour, size: crowded ? 4 : 6.5, opacity: band.scored ? 0.9 : 0.55, line: { color: colour, width: band.scored ? 0 : 1.3 },
        symbol: negative.size ? rows.map((row) => negative.has(row.index) ? `${shape}-open` : shape) : shape,
      },
      hovertemplate: `${format}<br>MJD %{customdata:.4f}`,
    };
  });
  return rings.length ? [{
    name: "concern", mode: "markers", hoverinfo: "skip", x: rings.map(({ x }) => x), y: rings.map(({ y }) => y),
    marker: { symbol: "circle", color: "#ffe8a3", size: rings.length > 30 ? 10 : 16, line: { color: "#b87900", width: 1 } },
  }, ...traces] : traces;
}

function limitTrace(band) {
  return {
    name: `${bandName(band)} limit`, legendgroup: band.name, showlegend: !band.time?.length, mode: "markers",
    x: band.limit_time, y: band.limit_mag, hovertemplate: "fainter than %{y:.2f}<br>MJD %{x:.3f}",
    marker: { color: bandColour(band.name), symbol: "triangle-down", ...(band.limit_time.length > 40 ? { size: 6, opacity: 0.2 } : { size: 8, opacity: 0.45 }) },
  };
}

const hasStretch = (reason) => known(reason?.mjd_start) && known(reason.mjd_end);

/** Numbered bars above the curve, over the days that each reason is about. */
function reasonTraces(reasons) {
  return reasons.filter(hasStretch).map((reason, level) => ({
    x: [reason.mjd_start, reason.mjd_end], y: [level, level], yaxis: "y2", mode: "lines+markers+text", showlegend: false,
    name: "reason", text: [`${reasons.indexOf(reason) + 1} `, ""], textposition: "middle left", textfont: { size: 10, color: "#3556c9" },
    line: { color: "#9aabe0", width: 3 }, marker: { color: "#9aabe0", size: 4 }, cliponaxis: false, hoverinfo: "skip",
  }));
}

const shading = (reason) => hasStretch(reason) ? [{
  type: "rect", x0: reason.mjd_start, x1: reason.mjd_end, yref: "paper", y0: 0, y1: 1, layer: "below",
  fillcolor: "#eaeffd", line: { color: "#c3cdea", width: 1 },
}] : [];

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

function magnitudeAxis(curve, mags) {
  return axis(curve.difference ? "Difference magnitude" : "Magnitude", { range: padded(extent(mags), 0.09, 0.1).reverse() });
}

/** The last limit before the first detection. It dates an explosion, unless it is long before. */
function lastLimit(curve) {
  const [first, last] = extent(allOf(curve, "time")), times = allOf(curve, "limit_time");
  const [, time] = extent(times.filter((other) => other < first));
  if (!Number.isFinite(time + first)) return {};
  const gap = first - time;
  return { time, gap, mag: allOf(curve, "limit_mag")[times.indexOf(time)], inView: gap < Math.max(100, 2 * (last - first)) };
}

function plotCurve(element, curve, fits, { concerns, reasons }, inFlux) {
  const limit = lastLimit(curve), unit = inFlux ? UNITS.flux : UNITS.magnitude;
  const span = padded(extent([...allOf(curve, unit.times), ...(limit.inView ? [limit.time] : [])]), 0.07, 0.02);
  const values = allOf(curve, unit.values), [low, high] = extent(values), limitTimes = allOf(curve, "limit_time");
  const telling = allOf(curve, "limit_mag").filter((mag, i) => limitTimes[i] > span[0] && limitTimes[i] < span[1] && mag > low && mag < high + 1);
  const yaxis = inFlux ? axis("Flux (µJy)", { range: padded(extent([0, low, high]), 0.07, 0), zeroline: true, zerolinecolor: "#8a93a5" })
    : magnitudeAxis(curve, [...values, ...telling, ...(limit.inView ? [limit.mag] : [])]);
  const lines = fits.filter((fit) => !fit.folded && !(inFlux && curve.with_reference));
  const bars = reasonTraces(reasons), top = 1 - (11 * bars.length) / element.clientHeight * 1.25;
  plot(element, [
    ...curve.bands.filter((band) => !inFlux && band.limit_time?.length).map(limitTrace),
    ...pointTraces(curve, unit, (time) => [time], concerns),
    ...fitTraces(lines, (fit) => ({ x: fit.x, y: inFlux ? fit.mag.map(toFlux) : fit.mag })), ...bars,
  ], {
    xaxis: axis("MJD", { range: span, tickformat: "~f" }), yaxis: { ...yaxis, domain: [0, top] }, showlegend: true,
    yaxis2: { visible: false, domain: [Math.min(top, 0.99), 1], range: [bars.length - 0.4, -0.6], fixedrange: true },
  });
}

function plotFolded(element, curve, period, fits, concerns) {
  const twice = (time) => [0, 1].map((turn) => turn + phaseOf(time, curve.epoch, period));
  const repeated = (fit) => {
    const shift = phaseOf(0, curve.epoch, period), turns = [-1, 0, 1];
    return { x: turns.flatMap((turn) => fit.x.map((x) => x + shift + turn)), y: turns.flatMap(() => fit.mag) };
  };
  plot(element, [...pointTraces(curve, UNITS.magnitude, twice, concerns), ...fitTraces(fits.filter((fit) => fit.folded), repeated)], {
    xaxis: axis(`Phase at ${number(period, 7)} days`, { range: [0, 2] }), yaxis: magnitudeAxis(curve, allOf(curve, "mag")), showlegend: true,
  });
}

const periodMarker = (days) => days ? [{
  type: "line", x0: days, x1: days, yref: "paper", y0: 0, y1: 1, layer: "below", line: { color: "#ffc9a8", width: 5 },
}] : [];

/** `power` is in thousandths, at equal steps in the logarithm of period. Only peaks are exact. */
async function plotPeriodogram(element, { longest, shortest, power, peaks }, period, choose) {
  const drawn = power.flatMap((value, step) => value < 0 ? [] : [[longest * (shortest / longest) ** ((step + 0.5) / power.length), value / 1000]]);
  const columns = (pairs) => ({ x: pairs.map(([x]) => x), y: pairs.map(([, y]) => y) });
  await plot(element, [
    { ...columns(drawn), mode: "lines", line: { color: "#3556c9", width: 1 }, hoverinfo: "skip" },
    { ...columns(peaks), mode: "markers", marker: { color: "#3556c9", size: 5 }, hovertemplate: "%{x:.6~g} days<extra></extra>" },
  ], {
    xaxis: axis("Period (days)", { type: "log", dtick: 1 }), yaxis: axis("Power", { rangemode: "tozero" }),
    shapes: periodMarker(period), showlegend: false, hoverdistance: 40,
  });
  element.on?.("plotly_click", (event) => choose(event.points[0].x));
}

/** A class's scores, beside what normal objects would give: a score is -log10 of a p-value. */
function plotScores(element, histogram, flagged) {
  const edges = overview.score_edges, total = histogram.reduce((a, b) => a + b, 0);
  const middles = histogram.map((_, i) => (edges[i] + edges[i + 1]) / 2);
  const bars = (name, y, color) => ({ type: "bar", name, x: middles, y, marker: { color }, hovertemplate: "%{y}" });
  plot(element, [bars("objects", histogram, "#9aabe0"), bars("flagged", flagged, "#e8703a"), {
    mode: "lines", x: middles, hoverinfo: "skip", line: { color: "#1b2333", width: 1, dash: "dot" },
    y: histogram.map((_, i) => total * (10 ** -edges[i] - 10 ** -edges[i + 1])),
  }], {
    xaxis: axis("Score (dotted: if all were normal)", { fixedrange: true }),
    barmode: "overlay", bargap: 0.08, margin: { l: 34, r: 4, t: 8, b: 34 }, showlegend: false,
    yaxis: axis("", { type: "log", dtick: 1, fixedrange: true, range: [-0.3, Math.log10(Math.max(...histogram, 5)) + 0.2] }),
  }, { displayModeBar: false });
}
