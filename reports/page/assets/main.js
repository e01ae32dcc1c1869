// The parts around the grid, and the start.

const form = byId("filters");
const outcomesSeen = new Set(cases.flatMap((item) => item.codes.map(outcomeOf)));
const outcomes = Object.keys(LOOKS).filter((outcome) => outcomesSeen.has(outcome));

function drawFilters() {
  const same = (values) => values.map((value) => [value, value]);
  const kinds = Object.entries(KINDS).map(([key, [label]]) => [key, label]);
  const choices = {
    show: ["All cases", [...data.sections.map(({ key, title }) => [key, title]), ...kinds]],
    outcome: ["Any outcome", same(outcomes)],
    in: ["Any cell", same(cells.map((cell) => cell.id))],
    suite: ["Any suite", same([...new Set(cases.map((item) => item.suite))].filter(Boolean).sort())],
  };
  for (const [key, [all, options]] of Object.entries(choices)) {
    // A link made from another run may ask for something that this one lacks. The filter must still show.
    if (state[key] && !options.some(([value]) => value === state[key])) options.push([state[key], state[key]]);
    fill(form.elements[key], [["", all], ...options].map(([value, label]) => h("option", { value }, label)));
    form.elements[key].hidden = options.length < 2 && !state[key];
  }
  for (const key of FILTERS) form.elements[key].value = state[key];
}

function drawSurroundings() {
  const words = { unexpected: "with unexpected results", conflict: "in conflict", arch: "differing by architecture",
    version: "changed by version", since: "changed since the earlier run", unsteady: "unsteady",
    printed: "printing otherwise", idle: "not compared", inputs: "not comparable", bits: "differing in bits only" };
  fill(byId("tally"), data.sections.map(({ key, cases: found }) => (
    h("a", { href: `#show=${key}` }, h("b", null, count(found.length, "case")), ` ${words[key]}`))),
  h("a", { href: "#", onclick: jumpTo("cells-title") }, h("b", null, count(cells.length, "cell"))));

  const alert = (title, entries) => entries.length > 0 && h("section.alert", null, h("h2", null, title),
    h("ul", null, entries.map(([cell, message]) => h("li", null, h("b", null, cell), " ", message))));
  fill(byId("alerts"), alert("Gaps", data.gaps), alert("Cells whose files disagree", data.conflicts));

  const entry = (sign, word) => h("span", null, sign, word);
  fill(byId("legend"), outcomes.map((outcome) => entry(mark(outcome), outcome)),
    entry(mark("wrong-value", UNEXPECTED), "filled: unexpected"), entry(mark("pass", UNSTEADY), "unsteady"),
    h("span", null, "Keys: arrows move, Enter opens, Esc closes, / searches"));

  fill(byId("cells"), cells.map((cell, column) => {
    const counts = Object.entries(cell.outcomes).map(([outcome, n]) => (
      h("span", { title: outcome }, mark(outcome), number(n), h("span.hidden", null, ` ${outcome}`))));
    return h("article", { id: `cell-${column}`, tabindex: -1 }, h("h3", null, cell.id),
      h("p.counts", null, counts.length ? counts : "No results"), cellFacts(cell));
  }));
}

function filter(values, step = null) {
  for (const key of FILTERS) state[key] = values(key);
  state.shut.clear();
  limits.clear();
  writeUrl(step);
  drawGrid();
}

async function followUrl() {
  const before = { ...state };
  readUrl();
  drawFilters();
  drawGrid();
  await drawPanel();
  byId("report").hidden = false;
  if (!panel.hidden) enterPanel();
  else if (before.case) leavePanel(before);
}

const asEntered = (key) => form.elements[key].value;
form.addEventListener("input", ({ target }) => filter(asEntered, target === form.elements.q ? "typing" : null));
form.addEventListener("reset", () => {
  filter(() => "");
  form.elements.q.focus(); // the button has gone
});
form.addEventListener("submit", (event) => event.preventDefault());
addEventListener("hashchange", followUrl);
addEventListener("keydown", (event) => {
  if (event.key === "Escape" && event.target === form.elements.q && event.target.value) {
    event.preventDefault();
    event.target.value = "";
    filter(asEntered);
  } else if (event.key === "Escape" && !panel.hidden) {
    closePanel();
  } else if (event.key === "/" && event.target !== form.elements.q && !event.ctrlKey && !event.metaKey) {
    event.preventDefault();
    form.elements.q.select();
    form.elements.q.focus();
  }
});

document.body.style.setProperty("--cells", cells.length);
drawSurroundings();
fitGrid();
await followUrl();
