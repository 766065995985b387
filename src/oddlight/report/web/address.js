// The reader's place is kept in the address, so that reload, Back and a shared link all find it.

const FILTERS = ["search", "branch", "class", "label", "concern", "verdict", "where", "like"];
const DEFAULTS = {
  view: "objects", object: null, list: "candidates", order: "learned", similar: "folded",
  colour: "Score", place: "Similarity", zoom: "", ...Object.fromEntries(FILTERS.map((name) => [name, ""])),
};

function here() {
  const state = { ...DEFAULTS, ...Object.fromEntries(new URLSearchParams(location.hash.slice(1))) };
  if (!Object.hasOwn(VIEWS, state.view)) state.view = DEFAULTS.view;
  if (!Object.hasOwn(LIST_NAMES, state.list)) state.list = DEFAULTS.list;
  return state;
}

/** The address of this place with some changes; null stands for a default. */
function addressOf(changes, from = here()) {
  const unusual = ([name, value]) => value !== null && value !== DEFAULTS[name];
  return `#${new URLSearchParams(Object.entries({ ...from, ...changes }).filter(unusual))}`;
}

function setAddress(changes, { replace = true } = {}) {
  const address = addressOf(changes);
  if (address !== addressOf({})) history[replace ? "replaceState" : "pushState"](null, "", address);
  const from = here();
  for (const anchor of document.links) if (anchor.changes) anchor.href = addressOf(anchor.changes, from);
}

function go(changes, { replace = false } = {}) {
  setAddress(changes, { replace });
  return followAddress();
}

/** A link to this place with some changes. `setAddress` keeps it up to date. */
function link(classes, changes, ...children) {
  return Object.assign(h(`a.${classes}`, ...children), { href: addressOf(changes), changes });
}

const objectLink = (id, classes = "", ...children) =>
  link(classes, { view: "objects", object: id }, ...(children.length ? children : [id]));
