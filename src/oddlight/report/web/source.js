// Where the page gets its data: from itself in a report, from the server in a review.

class ReportSource {
  live = false;

  constructor(data) {
    this.data = data;
    this.objects = new Map(data.objects.map((object) => [object.row.object_id, object]));
    this.packed = new Map(data.curves);
    this.known = new Map([...data.other_rows, ...data.rows].map((row) => [row.object_id, row]));
  }

  async overview() { return this.data.overview; }
  async map() { return this.data.map; }
  async verdicts() { return this.data.verdicts; }
  async curves(ids) { return ids.map((id) => [id, this.packed.get(id)]); }

  async list(query) {
    const search = query.search.trim().toLowerCase();
    const rows = this.data.rows.filter((row) =>
      (search ? row.object_id.toLowerCase().includes(search) : row.list === query.list)
      && (!query.branch || row.branch === query.branch)
      && (!query.class || row.class === query.class)
      && (!query.concern || row.kinds.includes(query.concern)
        || query.concern === (row.concerns.length ? "any" : "none")));
    return { total: rows.length, rows: rows.slice(query.offset, query.offset + query.limit) };
  }

  async object(id) {
    const found = this.objects.get(id) ?? { row: this.known.get(id) ?? this.mapRow(id), brief: true };
    return { ...found, curve: this.packed.get(id) };
  }

  async neighbours(id) {
    const { normal = [], similar = [] } = this.objects.get(id) ?? {};
    const rows = (ids) => ids.map((other) => this.known.get(other));
    return { normal: rows(normal), similar: rows(similar) };
  }

  mapRow(id) {
    const index = this.data.map.object_id.indexOf(id);
    const values = Object.entries(this.data.map).map(([name, column]) => [name, column[index]]);
    return { ...Object.fromEntries(values), object_id: id, concerns: [] };
  }
}

class Unreachable extends Error {}

class ServerSource {
  live = true;
  token = new URLSearchParams(location.search).get("token");

  overview() { return this.ask("overview"); }
  map() { return this.ask("map"); }
  verdicts() { return this.ask("verdicts"); }
  curves(ids) { return this.ask("curves", {}, { ids }); }
  list(query) { return this.ask("list", query); }
  object(id) { return this.ask("object", { id }); }
  neighbours(id) { return this.ask("neighbours", { id }); }
  cutouts(id) { return this.ask("cutouts", { id }); }
  judge(verdict) { return this.ask("verdicts", {}, verdict); }
  undo(which) { return this.ask("undo", {}, which); }

  address(path, query = {}) {
    return `api/${path}?${new URLSearchParams(this.token ? { ...query, token: this.token } : query)}`;
  }

  async ask(path, query, body) {
    const post = { method: "POST", headers: { "Content-Type": "application/json" }, body: JSON.stringify(body) };
    const response = await fetch(this.address(path, query), body && post).catch(() => {
      throw new Unreachable("The review server is not answering. Start it again, and this page will carry on.");
    });
    const answer = await response.json().catch(() => ({}));
    if (response.ok) return answer;
    throw new Error(typeof answer.detail === "string" ? answer.detail : `The server answered ${response.status}.`);
  }
}

const source = $("data") ? new ReportSource(JSON.parse($("data").textContent)) : new ServerSource();
let overview;
