
const byId = (id) => document.getElementById(id);
const views = JSON.parse(byId("views").textContent), rows = [...document.querySelectorAll("tbody tr")];
let shown = null;

function choose(row) {
  rows.forEach((other) => other.setAttribute("aria-current", other === row));
  const cell = (name) => row.querySelector(`.${name}`), text = (name) => cell(name).textContent;
  const view = views[row.dataset.view], names = [text("x"), text("y")];
  byId("chosen").textContent = names.join(" and ") + (cell("group") ? `, in ${text("group")}` : "");
  byId("about").textContent = `MI ${text("mi")} nats, p = ${text("p")}; ${text("shape")}: ${cell("shape").title}.`;
  byId("caveats").textContent = view.error ?? view.notes.join(" ");
  byId("panels").hidden = Boolean(view.error);
  shown = view.error ? null : { view, names, joint: distribution(view) };
  if (!shown) return;
  // Slices are offered only where there are rows, and start in the upper part of x.
  const masses = shown.joint.margins[0], least = view.smooth ? 0.02 * Math.max(...masses) : 0;
  shown.stops = masses.map((_, at) => at).filter((at) => masses[at] > least);
  byId("slider").max = shown.stops.length - 1;
  const upper = shown.stops.findIndex((at) => sum(masses.slice(0, at)) > 0.75);
  byId("slider").value = upper < 0 ? shown.stops.length - 1 : upper;
  draw();
}

function draw() {
  if (!shown) return;
  const { view, joint, names } = shown, slice = shown.stops[byId("slider").value];
  drawJoint(byId("joint"), view, joint, names, slice, byId("ellipses").checked);
  byId("reach").textContent = drawRatio(byId("ratio"), view, joint, names);
  drawSlice(byId("slice"), view, joint, names, slice);
  byId("where").textContent = `${names[0]} = ${view.axes[0].values[slice]}`;
}

function search() {
  const words = byId("search").value.toLowerCase().split(/\s+/);
  for (const row of rows) {
    const cells = [...row.querySelectorAll("td:not(.number)")];
    const text = cells.map((cell) => cell.textContent.toLowerCase()).join(" ");
    row.hidden = !words.every((word) => text.includes(word));
  }
  for (const list of document.querySelectorAll(".scroll")) {
    list.querySelector(".empty").hidden = Boolean(list.querySelector("tbody tr:not([hidden])"));
  }
}

function sort(heading) {
  const body = heading.closest("table").tBodies[0], sign = heading.ariaSort === "ascending" ? -1 : 1;
  [...heading.parentNode.cells].forEach((other) => other.removeAttribute("aria-sort"));
  heading.ariaSort = sign > 0 ? "ascending" : "descending";
  const compare = (one, other) => {
    const [a, b] = [one, other].map((row) => row.cells[heading.cellIndex]);
    if (!a.dataset.value) return sign * a.textContent.localeCompare(b.textContent, "en", { numeric: true });
    return isNaN(a.dataset.value) - isNaN(b.dataset.value) || sign * (a.dataset.value - b.dataset.value) || 0;
  };
  body.append(...[...body.rows].sort(compare));
}

for (const row of rows) {
  row.onclick = () => {
    choose(row);
    byId("chosen").scrollIntoView({ block: byId("viewer").offsetLeft > byId("lists").offsetLeft ? "nearest" : "start" });
  };
  row.onkeydown = (event) => event.key === "Enter" && row.click();
}
document.querySelectorAll("th").forEach((heading) => (heading.onclick = () => sort(heading)));
byId("search")?.addEventListener("input", search);
byId("slider").oninput = byId("ellipses").onchange = window.onresize = draw;
choose(rows[0]);
