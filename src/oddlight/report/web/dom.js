// Building the page. Strings always become text nodes, so ids, labels and notes stay text.

const $ = (id) => document.getElementById(id);
const known = (value) => value !== null && value !== undefined;

/** h("div.card", {onclick}, "text", child, [more]); null and false children are left out. */
function h(selector, ...parts) {
  const [tag, ...classes] = selector.split(".");
  const element = document.createElement(tag);
  element.classList.add(...classes.filter(Boolean));
  if (parts[0]?.constructor === Object) {
    const { style = {}, ...properties } = parts.shift();
    Object.assign(element, properties);
    for (const [name, value] of Object.entries(style)) element.style.setProperty(name, value);
  }
  return fill(element, parts);
}

function fill(element, ...children) {
  const present = (child) => known(child) && child !== false;
  element.replaceChildren(...children.flat(Infinity).filter(present));
  return element;
}

function card(title, { hint, controls, span = 12 }, ...body) {
  const heading = h("div.line", h("h2.clip", title), hint && h("span.hint.clip", { title: hint }, hint),
    h("span.spacer"), controls);
  return h("section.card", { style: { "--span": span } }, heading, body);
}

/** A row of buttons of which one is on. */
function choices(labels, chosen, choose) {
  const buttons = labels.map((label) => h("button", { onclick: () => pick(label) }, label));
  const mark = (label) => buttons.forEach((b, i) => b.classList.toggle("on", labels[i] === label));
  const pick = (label) => { mark(label); choose(label); };
  mark(chosen);
  return Object.assign(h("div.choices", buttons), { pick });
}

function table(heads, rows) {
  const cell = (value) => typeof value === "number" ? h("td.number", number(value, 5)) : h("td", value);
  return h("table.full", heads && h("tr", heads.map((head) => h("th", head))),
    rows.map((row) => h("tr", row.map(cell))));
}

const count = (value) => value.toLocaleString("en-US");
const plural = (n, noun) => `${count(n)} ${noun}${n === 1 ? "" : "s"}`;
const percent = (share) => `${Math.round(100 * share)}%`;
const capitalised = (text) => text.charAt(0).toUpperCase() + text.slice(1);

/** An MJD as a date in UTC, or as a bare number if it counts from some other origin. */
function calendarDate(mjd) {
  const date = mjd > 15000 && mjd < 100000 && new Date((mjd - 40587) * 864e5).toISOString().slice(0, 10);
  return date ? `${date} (MJD ${mjd.toFixed(1)})` : `day ${number(mjd, 6)}`;
}

function number(value, digits = 3) {
  if (!known(value)) return "–";
  if (Number.isInteger(value) && Math.abs(value) < 1e9) return count(value);
  const tiny = Math.abs(value) < 1e-4 || Math.abs(value) >= 1e9;
  return tiny ? value.toExponential(digits - 1) : String(Number(value.toPrecision(digits)));
}

function extent(values) {
  return values.reduce(([low, high], v) => [Math.min(low, v), Math.max(high, v)], [Infinity, -Infinity]);
}

function toast(message) {
  $("saved")?.remove();
  document.body.append(h("div.clip", { id: "saved", role: "status" }, message));
}

function warn(message) {
  $("alert").hidden = !message;
  $("alert").textContent = message ?? "";
}
