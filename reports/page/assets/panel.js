// One result in full.

const panel = byId("panel");
const coversPage = matchMedia("(width < 760px)");

async function select(item, column, opener) {
  Object.assign(state, { case: item.name, cell: cells[column].id });
  writeUrl();
  openerKey = opener?.dataset.key ?? openerKey;
  await drawPanel();
  if (opener) enterPanel();
  else panel.querySelector("[aria-current]").focus({ preventScroll: true });
}

async function closePanel() {
  const shown = { ...state };
  Object.assign(state, { case: "", cell: "" });
  writeUrl();
  await drawPanel();
  leavePanel(shown);
}

/** The button that opened a result, or else any of the grid's for it. */
function buttonOf(view) {
  return withKey(openerKey) ?? grid.querySelector(buttonsOf(view));
}

function enterPanel() {
  fitGrid(); // the panel takes room, so the rows move
  buttonOf(state)?.scrollIntoView({ block: "nearest" });
  panel.focus({ preventScroll: true });
}

function leavePanel(shown) {
  fitGrid();
  (buttonOf(shown) ?? byId("filters").elements.q).focus();
  openerKey = null;
}

/** Where the panel covers the page, nothing behind it can be reached. */
function fitPanel() {
  const modal = !panel.hidden && coversPage.matches;
  document.querySelector("main").inert = modal;
  panel.role = modal ? "dialog" : null;
  panel.ariaModal = modal ? "true" : null;
  if (modal && !panel.contains(document.activeElement)) panel.focus({ preventScroll: true });
}

coversPage.addEventListener("change", fitPanel);
panel.addEventListener("keydown", (event) => {
  if (event.key !== "Tab" || !coversPage.matches) return;
  const stops = [...panel.querySelectorAll("a, button, [tabindex]")];
  const leaving = event.shiftKey ? [panel, stops[0]] : [stops.at(-1)];
  if (!leaving.includes(event.target)) return;
  event.preventDefault();
  stops.at(event.shiftKey ? -1 : 0).focus();
});

function errorMap({ rows, columns, levels, shape }) {
  const squares = [...levels].map((level) => h(`i.level-${level}`));
  const differing = [...levels].filter((level) => level !== "0").length;
  const label = `Map of the error: ${differing} of ${levels.length} squares differ`;
  const map = h("div.map", { role: "img", "aria-label": label }, squares);
  const side = Math.max(3, Math.min(26, Math.floor(300 / Math.max(rows, columns))));
  map.style.gridTemplate = `repeat(${rows}, ${rows === 1 ? 26 : side}px) / repeat(${columns}, ${side}px)`;
  const axes = shape.slice(-2);
  const pooled = axes.reduce((a, b) => a * b, 1) > rows * columns ? `, pooled to ${rows} × ${columns}` : "";
  const what = axes.length === 2 ? `The last two axes (${axes.join(" × ")})` : count(axes[0] ?? 1, "element");
  return h("figure", null, map, h("figcaption", null, `${what}${pooled}.`,
    h("span.scale", null, h("i.level-0"), "none", h("i.level-1"), h("i.level-5"), h("i.level-9"), "largest error")));
}

function worstElements(worst) {
  const labels = ["Index", "TVM", "Reference", "Arbiter"].slice(0, worst.some((element) => element[3]) ? 4 : 3);
  const rows = worst.map(([index, ...values]) => [`[${index.join(",")}]`, ...values].slice(0, labels.length));
  return h("div.scroll", null, h("table.elements", null,
    h("tr", null, labels.map((label) => h("th", { scope: "col" }, label))),
    rows.map((row) => h("tr", null, row.map((value) => h("td", null, value))))));
}

function command(label, text) {
  const code = h("code", null, text);
  const copy = async ({ target }) => {
    getSelection().selectAllChildren(code);
    try {
      await navigator.clipboard.writeText(text);
      target.textContent = "Copied";
    } catch {
      target.textContent = "Selected"; // no clipboard over plain HTTP
    }
  };
  return h("div.command", null, code, h("button", { onclick: copy, "data-key": `copy/${label}`, "aria-label": `Copy: ${label}` }, "Copy"));
}

const part = (title, content) => content && h("section", null, h("h3", null, title), content);

function expectation(code, result) {
  const standing = has(code, UNEXPECTED) ? "Unexpected" : isFailure(code) || result.reason ? "Expected" : "";
  const issue = result.url ? h("a", { href: result.url, rel: "noreferrer" }, result.issue) : result.issue;
  return standing && h("p.standing", null, h("b", null, `${standing}. `), result.reason, " ", issue);
}

const sentence = (result) => result.message && h(result.figures ? "p.sentence" : "pre.sentence", null, result.message);
const log = (text) => text && h("pre", { tabindex: 0 }, text);

function beforeTheChange(outcome, result) {
  return h("section.before", null, h("h3", null, "Before the change"),
    h("p", null, mark(outcome), " ", h("b", null, result.state), result.stage && ` at ${result.stage}`),
    sentence(result), log(result.code), log(result.printed), result.worst && worstElements(result.worst), log(result.detail));
}

function resultParts(item, column, result) {
  const findings = data.sections.filter(({ key }) => key !== "unexpected" && !(key === "change" && result.before && result.facts)).flatMap(({ key, title }) => (
    (item.findings.get(key) ?? []).filter(([, columns]) => columns.includes(column)).map(([text]) => (
      h("p.finding", null, h("b", null, title), text)))));
  const verification = data.changes.length === 1 && !result.rerun && data.changes[0];
  return [
    sentence(result),
    expectation(item.codes[column], result),
    result.before && beforeTheChange(item.before[column], result.before),
    findings,
    part("The line at which it stopped", result.code && h("pre", null, result.code)),
    part("What it printed", log(result.printed)),
    part("What each file says", result.rivals && h("ul", null, result.rivals.map((text) => h("li", null, text)))),
    part("The node at fault", result.location && h("p", null, result.location)),
    part("Where rounding grows", result.growth && h("p", null, result.growth)),
    part("The error of each layer", log(result.layers)),
    part("The reduced case", log(result.reduced)),
    part("Where the error lies", result.map && errorMap(result.map)),
    part("Worst elements", result.worst && worstElements(result.worst)),
    part("Figures", result.figures && facts(result.figures)),
    part("Rerun", result.rerun && command("rerun command", result.rerun)),
    part("Rerun the verification", verification?.command && command("verify command", verification.command)),
    part("Write a reproducer", result.repro && command("reproducer command", result.repro)),
    part("Reduce it", result.reduce && command("reduce command", result.reduce)),
    part("Traceback or log", log(result.detail)),
    result.shortened && h("p.note", null, "Shortened to keep this page small. results.json has all of it."),
    part("This result", result.facts && facts(result.facts)),
  ];
}

const EXECUTION = { "cross-compiled": "emulated, with kernels compiled on x86-64" };

function cellFacts(cell) {
  const execution = EXECUTION[cell.execution] ?? cell.execution;
  const versions = cell.versions.map(([name, version]) => [name === "tvm" ? "TVM" : name, version]);
  return facts([["Ran", [execution, cell.engine && `${cell.engine} engine`].filter(Boolean).join(", ")],
    ["CPU", cell.cpu], ["Target", cell.target], ["Vector code", cell.vectors], ["Results", cell.provenance],
    ["LLVM", cell.llvm], ...versions, ...cell.notes.map((note) => ["Note", note]), ["Problem", cell.problem]]);
}

async function drawPanel() {
  const { case: name, cell: id } = state;
  const item = caseNamed.get(name), column = columnOf(id);
  const code = item?.codes[column] ?? ABSENT;
  const result = code !== ABSENT ? await panelData(item, column) : null;
  if (state.case !== name || state.cell !== id) return; // the reader has moved on
  markSelected();
  panel.hidden = code === ABSENT;
  fitPanel();
  drawNotice();
  if (panel.hidden) return;
  const others = item.codes.map((other, index) => other !== ABSENT && h("button", {
    onclick: () => select(item, index), "data-key": `other/${index}`, "aria-current": index === column ? "true" : null,
    "aria-label": `${cells[index].id}: ${describeCode(other)}`,
  }, mark(outcomeOf(other), other), cells[index].id));
  const gaps = data.gaps.filter(([cell]) => cell === id).map(([, message]) => h("pre", null, message));
  const aboutCell = cellFacts(cells[column]);
  fill(panel,
    h("div.bar", null, h("h2", { id: "panel-title" }, name),
      h("button.close", { onclick: closePanel, "data-key": "close", "aria-label": "Close", title: "Close (Esc)" }, "✕")),
    h("p.verdict", null, mark(outcomeOf(code), code), h("b", null, outcomeOf(code)),
      has(code, STAND_IN) && " of its model only", result.stage && ` at ${result.stage}`, ` in ${id}`, has(code, CACHED) && h("span.tag", null, "cached")),
    code !== MISSING && h("p.term", null, meaningOf(code)),
    code === MISSING && [h("p.sentence", null, data.running ? "It has no result yet." : "Planned, but no file has its result."), gaps],
    resultParts(item, column, result),
    part("This case in each cell", h("div.others", null, others)),
    part("This cell", aboutCell.children.length > 0 && aboutCell));
  explainTerms(panel, new Set(meaningOf(code) === MEANINGS.disputed ? ["Disputed"] : []));
  panel.scrollTop = 0;
}
