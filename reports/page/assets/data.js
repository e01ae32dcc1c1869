// The report's data, as page.py packs it, and the view's state, which lives in the URL.

const ABSENT = -1, MISSING = -2, UNEXPECTED = 16, UNSTEADY = 32, CACHED = 64;

// Each outcome has a sign of its own, so colour is never the only difference.
const LOOKS = {
  "pass": ["✓", "pass", "good"],
  "rounding": ["≈", "rounding", "good"],
  "disputed": ["?", "disputed", "good"],
  "skipped": ["–", "skipped", "idle"],
  "no-reference": ["○", "no ref.", "idle"],
  "unsupported": ["⊘", "unsupp.", "loud"],
  "error": ["!", "error", "loud"],
  "failed": ["✕", "failed", "loud"],
  "timeout": ["◷", "timeout", "loud"],
  "crash": ["↯", "crash", "loud"],
  "wrong-dtype": ["τ", "dtype", "wrong"],
  "wrong-shape": ["▭", "shape", "wrong"],
  "wrong-value": ["≠", "value", "wrong"],
  "broken": ["▲", "broken", "idle"],
  "missing": ["…", "missing", "missing"],
};

async function unpack(text) {
  const binary = atob(text);
  const bytes = new Uint8Array(binary.length);
  for (let i = 0; i < binary.length; i++) bytes[i] = binary.charCodeAt(i);
  return new Response(new Response(bytes).body.pipeThrough(new DecompressionStream("deflate"))).json();
}

const data = await unpack(byId("index").textContent).catch((error) => {
  document.documentElement.className = ""; // an old browser still gets the summary
  throw error;
});
const cells = data.cells;
const cases = data.cases.map(([name, family, group, suite, codes, words], row) => (
  { row, name, family, group, suite, codes, words, findings: new Map() }
));
const caseNamed = new Map(cases.map((item) => [item.name, item]));
for (const section of data.sections) {
  section.cases = section.items.map(([row, findings]) => {
    cases[row].findings.set(section.key, findings);
    return cases[row];
  });
}

const outcomeOf = (code) => (code === MISSING ? "missing" : code === ABSENT ? null : data.outcomes[code & 15]);
const toneOf = (code) => LOOKS[outcomeOf(code)]?.[2];
const has = (code, flag) => code >= 0 && (code & flag) !== 0;
const isFailure = (code) => toneOf(code) === "loud" || toneOf(code) === "wrong";

let chunks;
async function panelData(item, column) {
  chunks ??= byId("chunks").textContent.split("\n");
  const chunk = await unpack(chunks[Math.floor(item.row / data.chunk)]);
  return chunk[item.row % data.chunk][column];
}

const FILTERS = ["q", "show", "outcome", "in", "suite"];
const state = {};
let lastStep = null;

function readUrl() {
  lastStep = null;
  const query = new URLSearchParams(location.hash.slice(1));
  for (const key of [...FILTERS, "case", "cell"]) state[key] = query.get(key) ?? "";
  state.open = new Set(query.getAll("open"));
  state.shut = new Set(query.getAll("shut"));
}

/** Each view is an entry in the browser's history. Successive changes of one `step`, as in typing, share one. */
function writeUrl(step = null) {
  const query = new URLSearchParams();
  for (const [key, value] of Object.entries(state)) {
    for (const each of value instanceof Set ? value : [value]) if (each) query.append(key, each);
  }
  if (location.hash.slice(1) === `${query}`) return;
  history[step && step === lastStep ? "replaceState" : "pushState"](null, "", `#${query}`);
  lastStep = step;
}

// The kinds of case that have no section of their own. Each looks at the codes of the cells in view.
const KINDS = {
  failing: ["Fails somewhere", (codes) => codes.some(isFailure)],
  uneven: ["Cells disagree", (codes) => new Set(codes.map(outcomeOf)).size > 1],
  fresh: ["Not from the cache", (codes) => codes.some((code) => code >= 0 && !has(code, CACHED))],
};

const filteredColumn = () => cells.findIndex((cell) => cell.id === state.in);

/** What a section says of a case, as far as it concerns the cells in view. */
function findingsInView(item, key) {
  const column = filteredColumn();
  return (item.findings.get(key) ?? []).filter(([, columns]) => column < 0 || columns.includes(column));
}

function matchingCases() {
  const terms = state.q.toLowerCase().split(/\s+/).filter(Boolean);
  const column = filteredColumn();
  return cases.filter((item) => {
    const codes = column < 0 ? item.codes : [item.codes[column]];
    if (column >= 0 && codes[0] === ABSENT) return false;
    if (state.suite && item.suite !== state.suite) return false;
    if (state.outcome && !codes.some((code) => outcomeOf(code) === state.outcome)) return false;
    if (Object.hasOwn(KINDS, state.show)) {
      if (!KINDS[state.show][1](state.show === "uneven" ? item.codes : codes)) return false;
    } else if (state.show && !findingsInView(item, state.show).length) {
      return false;
    }
    if (terms.length) item.text ??= [item.name, item.group, item.words].join("\n").toLowerCase();
    return terms.every((term) => item.text.includes(term) || codes.some((code) => outcomeOf(code)?.includes(term)));
  });
}
