// The grid: what needs attention, then every operator, test file and script, all under one row of cells.

const SECTION_ROWS = 10, PAGE = 200, OPEN_UP_TO = 40;
// For each family of cases: its list's title, and what a row of it stands for.
const FAMILIES = {
  operators: ["Operators", "operator"], tests: ["Tests", "group"], scripts: ["Scripts", "folder"],
  graphs: ["Generated cases", "outcome"],
};
const grid = byId("grid");

function mark(outcome, code = 0) {
  const [sign, word, tone] = LOOKS[outcome];
  const standIn = has(code, STAND_IN);
  return h(`span.mark.${tone}${has(code, UNEXPECTED) ? ".unexpected" : ""}${standIn ? ".stand-in" : ""}`, null,
    h("span.sign", { "aria-hidden": true }, (standIn ? `(${sign})` : sign) + (has(code, UNSTEADY) ? "~" : "")),
    h("span.word", null, standIn ? "model" : word));
}

const opensStack = (column) => column === 0 || !cells[column].stack || cells[column].stack !== cells[column - 1].stack;
const slot = (column, ...children) => h(opensStack(column) ? "td.first" : "td", null, children);

function heading() {
  const headers = cells.map((cell, column) => {
    const version = new Map(cell.versions).get("tvm");
    const ours = cell.stack && cell.id.startsWith(`${cell.stack}-${cell.arch}`);
    const title = [cell.id, version && `TVM ${version}`, cell.execution, cell.cpu].filter(Boolean).join(" · ");
    const toCard = { href: "#", tabindex: -1, "data-key": `about/${column}`, "aria-label": `About ${cell.id}`, onclick: jumpTo(`cell-${column}`) };
    return h(opensStack(column) ? "th.first" : "th", { scope: "col", title, "aria-label": cell.id },
      h("a", toCard, h("b", null, ours ? cell.stack : cell.id)),
      ours && h("span.long", null, cell.arch),
      ours && h("span.short", null, cell.arch === "x86_64" ? "x86" : "arm"),
      ours && cell.profile && h("span", null, cell.profile),
      cell.execution && h("small.long", null, cell.execution.replace("cross-compiled", "cross, emulated")));
  });
  return h("thead", null, h("tr", null, h("th.name", { scope: "col" }, h("span.hidden", null, "Case")), headers));
}

function caseRow(item, list, findings = []) {
  const concerned = new Set(findings.flatMap(([, columns]) => columns));
  const room = list === "change" ? findings.length : 2; // that list has a line for each cell
  const why = findings.slice(0, room).map(([text]) => h("span.why", { title: text }, text));
  if (findings.length > room) why.push(h("span.why", null, `and ${findings.length - room} more`));
  const results = item.codes.map((code, column) => {
    if (code === ABSENT) return slot(column);
    const before = list === "change" && item.before[column];
    const label = `${item.name} in ${cells[column].id}: ${before ? `${before} before, now ` : ""}${describeCode(code)}`;
    const button = h("button.result", {
      "aria-label": label, title: `${label}\n${meaningOf(code)}`, "data-key": `${list}/${item.row}/${column}`,
      "data-result": `${item.row}/${column}`, onclick: () => select(item, column, button),
    }, before && [mark(before), h("span.arrow", null, "→")], mark(outcomeOf(code), code));
    button.classList.toggle("aside", concerned.size > 0 && !concerned.has(column));
    return slot(column, button);
  });
  return h("tr.case", null, h("th.name", { scope: "row" }, h("span.id", null, item.name), why), results);
}

function tally(items, column) {
  const codes = items.map((item) => item.codes[column]).filter((code) => code !== ABSENT);
  if (!codes.length) return null;
  const tones = { good: 0, loud: 0, wrong: 0, idle: 0, missing: 0 };
  for (const code of codes) tones[toneOf(code)]++;
  const judged = tones.good + tones.loud + tones.wrong;
  const unexpected = codes.filter((code) => has(code, UNEXPECTED)).length;
  const standIns = codes.filter((code) => has(code, STAND_IN)).length;
  const title = [`${tones.good} of ${judged} judged cases accepted`, tones.wrong && `${tones.wrong} silently wrong`,
    standIns && `${standIns} by a captured model only`, unexpected && `${unexpected} unexpected`, tones.idle && `${tones.idle} not judged`,
    tones.missing && `${tones.missing} missing`].filter(Boolean).join(", ");
  // The sign is that of the result that most needs attention.
  const urgency = (code) => (code === MISSING ? 100 : 200 * has(code, UNEXPECTED) + 20 * (toneOf(code) !== "idle") + (code & 15));
  const [sign, , tone] = LOOKS[outcomeOf(codes.reduce((a, b) => (urgency(b) > urgency(a) ? b : a)))];
  return h(`span.mark.tally.${tone}${unexpected ? ".unexpected" : ""}${standIns ? ".stand-in" : ""}`,
    { title, role: "img", "aria-label": title },
    h("span.sign", null, sign), judged > 0 && h("span.share", null, `${tones.good}/${judged}`));
}

/** The rows that a list has room for, and a button for more. */
function some(list, items, limit, draw) {
  const shown = limits.get(list) ?? limit;
  const rows = items.slice(0, shown).map(draw);
  if (items.length <= shown) return rows;
  const rest = items.length - shown;
  const more = () => {
    const place = withKey(`more/${list}`).closest("tr").rowIndex;
    limits.set(list, shown + PAGE);
    drawGrid();
    grid.rows[place].querySelector("button")?.focus();
  };
  const label = rest > PAGE ? `Show ${PAGE} of ${number(rest)} more` : `Show ${number(rest)}${shown ? " more" : ""}`;
  return [rows, wideRow("tr.more", h("button", { onclick: more, "data-key": `more/${list}` }, label))];
}

const wideRow = (selector, ...children) => h(selector, null, h("td", { colspan: cells.length + 1 }, children));

function body(key, title, note, rows) {
  const head = wideRow("tr.title", h("h2", null, title), h("span", null, note));
  return h("tbody", { id: `section-${key}` }, head, rows);
}

function sectionBody(section, matching, told) {
  const items = section.cases.filter((item) => matching.has(item) && findingsInView(item, section.key).length);
  if ((state.show && state.show !== section.key) || (!items.length && section.cases.length)) return null;
  const limit = state.show ? PAGE : section.key === "bits" ? 0 : SECTION_ROWS;
  const rows = some(section.key, items, limit, (item) => caseRow(item, section.key, findingsInView(item, section.key)));
  const findings = items.map((item) => findingsInView(item, section.key));
  const results = findings.reduce((sum, each) => sum + new Set(each.flatMap(([, columns]) => columns)).size, 0);
  const ofResults = ["unexpected", "change", "unsteady"].includes(section.key) ? `, ${count(results, "result")}` : "";
  const note = [count(items.length, "case") + ofResults, section.note].filter(Boolean).join(" · ");
  const terms = termsIn(findings.slice(0, limits.get(section.key) ?? limit).flat().map(([text]) => text).join(" "), told);
  return body(section.key, section.title, note, [rows, terms.length > 0 && wideRow("tr.terms", terms)]);
}

function familyBody(family, matching) {
  const groups = new Map();
  for (const item of matching.filter((each) => each.family === family)) {
    if (!groups.has(item.group)) groups.set(item.group, []);
    groups.get(item.group).push(item);
  }
  const standsForAll = !matching.length && family === (cases[0]?.family ?? "operators");
  if (!groups.size && !standsForAll) return null;
  const opened = family === "scripts" || (matching.length <= OPEN_UP_TO && FILTERS.some((key) => state[key]));
  const names = [...groups.keys()].sort(new Intl.Collator("en", { numeric: true }).compare);
  const rows = some(family, names, PAGE, (name) => {
    const items = groups.get(name);
    const open = state.open.has(name) || (opened && !state.shut.has(name));
    const toggle = () => {
      state.open.delete(name);
      state.shut.delete(name);
      if (open === opened) state[open ? "shut" : "open"].add(name);
      writeUrl("fold");
      drawGrid();
    };
    const tags = [["arch", "architecture"], ["version", "version"]]
      .filter(([key]) => items.some((item) => item.findings.has(key)))
      .map(([, word]) => h("span.tag", { title: `Some case differs by ${word}` }, word));
    const button = h("button", { "aria-expanded": open, "data-key": `${family}/${name}` }, name);
    const row = h("tr.operator", { onclick: toggle },
      h("th.name", { scope: "row" }, button, h("small", null, number(items.length)), tags),
      cells.map((_, column) => slot(column, tally(items, column))));
    return [row, open && some(`${family}/${name}`, items, PAGE, (item) => caseRow(item, family))];
  });
  const [title, noun] = FAMILIES[family];
  const note = `${count(names.length, noun)} · accepted of judged cases`;
  return body(family, title, note, names.length ? rows : wideRow("tr.more", "No case matches."));
}

function drawGrid() {
  const focused = grid.contains(document.activeElement) && document.activeElement.dataset.key;
  const matching = matchingCases();
  const inView = new Set(matching), told = new Set();
  fill(grid, heading(), data.sections.map((section) => sectionBody(section, inView, told)),
    Object.keys(FAMILIES).map((family) => familyBody(family, matching)));
  // One tab stop a section. The arrow keys do the rest.
  for (const section of grid.tBodies) {
    section.querySelectorAll("button").forEach((button, index) => (button.tabIndex = index ? -1 : 0));
  }
  if (focused) withKey(focused)?.focus({ preventScroll: true });
  const filtered = FILTERS.some((key) => state[key]);
  const searching = state.q && !panelsRead ? " so far…" : "";
  byId("found").value = filtered ? `${number(matching.length)} of ${count(cases.length, "case")}${searching}` : "";
  byId("filters").classList.toggle("active", filtered);
  markSelected();
}

/** A selector for the buttons of the result that a view has open. */
function buttonsOf(view) {
  return `[data-result="${caseNamed.get(view.case)?.row}/${columnOf(view.cell)}"]`;
}

function markSelected() {
  for (const button of grid.querySelectorAll("[aria-current]")) button.removeAttribute("aria-current");
  for (const button of grid.querySelectorAll(buttonsOf(state))) button.setAttribute("aria-current", "true");
}

grid.addEventListener("focusin", ({ target }) => {
  if (target.closest("thead")) return;
  for (const button of target.closest("tbody").querySelectorAll('[tabindex="0"]')) button.tabIndex = -1;
  target.tabIndex = 0;
});

let lastColumn = 1; // kept while the focus crosses rows that have one button only
grid.addEventListener("keydown", (event) => {
  if (event.altKey || event.ctrlKey || event.metaKey) return;
  const from = event.target, row = from.closest("tr");
  const buttons = [...row.querySelectorAll("button")];
  if (from.dataset.result) lastColumn = from.parentElement.cellIndex;
  let to;
  if (event.key === "ArrowUp" || event.key === "ArrowDown") {
    const step = event.key === "ArrowUp" ? -1 : 1;
    for (let index = row.rowIndex + step; !to && grid.rows[index]; index += step) {
      to = grid.rows[index].cells[lastColumn]?.querySelector("button") ?? grid.rows[index].querySelector("button");
    }
  } else if (event.key === "ArrowLeft" || event.key === "ArrowRight") {
    const right = event.key === "ArrowRight";
    if (from.getAttribute("aria-expanded") === String(!right)) from.click();
    else to = buttons[buttons.indexOf(from) + (right ? 1 : -1)];
  } else if (event.key === "Home" || event.key === "End") {
    to = buttons.at(event.key === "Home" ? 0 : -1);
  } else {
    return;
  }
  event.preventDefault();
  to?.focus();
});

// Words give way to signs where the columns get narrow, and then each name takes a line of its own.
function fitGrid() {
  const room = (document.querySelector("header").clientWidth - 270) / cells.length;
  const scale = data.before.length ? 2 : 1; // a verification shows two marks in a column
  grid.className = room >= 88 * scale ? "wide" : room >= 52 * scale ? "compact" : "stacked";
  grid.style.setProperty("--marks", scale);
}

new ResizeObserver(fitGrid).observe(document.querySelector("header"));
