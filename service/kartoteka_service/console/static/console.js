// The server renders every page. This sends forms without losing what was typed, and uploads files.

const find = (selector, root = document) => root.querySelector(selector);

/** The server's answer as an element, or the address that it sends us to. */
async function ask(url, options = {}) {
  const headers = { "X-Console": "1", ...options.headers };
  try {
    const answer = await fetch(url, { ...options, headers });
    // A folder of small files can pass the tenant's rate, and a refused request has done nothing.
    if (answer.status === 429 && answer.headers.get("Retry-After") === "1") {
      await new Promise((done) => setTimeout(done, 1000));
      return await ask(url, options);
    }
    if (answer.status === 204) return { next: answer.headers.get("Location") };
    if (answer.headers.get("Content-Type")?.startsWith("text/html")) {
      const holder = document.createElement("template");
      holder.innerHTML = await answer.text();
      return { part: holder.content };
    }
    return { part: problem((await answer.json()).detail) };
  } catch {
    return { part: problem(document.body.dataset.offline) };
  }
}

function problem(text) {
  const part = new DocumentFragment();
  const notice = part.appendChild(document.createElement("p"));
  Object.assign(notice, { className: "notice bad", role: "alert", textContent: text });
  notice.dataset.problem = "";
  return part;
}

/** At phone width a table's rows become cards, where each value needs its heading. */
function labelCells(root) {
  for (const table of root.querySelectorAll(".table table")) {
    const headings = [...table.tHead.rows[0].cells];
    for (const cell of table.querySelectorAll("td")) {
      const heading = headings[cell.cellIndex];
      if (!cell.textContent.trim()) cell.classList.add("blank");
      if (cell.cellIndex && !heading.children.length) cell.dataset.label = heading.textContent;
    }
  }
}

document.addEventListener("submit", async (event) => {
  const form = event.target;
  if (form.getAttribute("method") !== "post") return;
  if ("native" in form.dataset) return form.closest("dialog")?.close();
  event.preventDefault();
  if (form.ariaBusy) return;
  form.ariaBusy = "true";
  const body = new URLSearchParams(new FormData(form));
  const { next, part } = await ask(form.getAttribute("action"), { method: "POST", body });
  if (next) return location.assign(next);
  form.ariaBusy = null;
  find("[data-problem]", form)?.remove();
  const faulty = find("[data-problem]", part)?.dataset.problem.match(/\S+/g) ?? [];
  for (const field of form.elements) field.ariaInvalid = faulty.includes(field.name) || null;
  const buttons = find(":scope > .buttons", form);
  buttons ? buttons.before(part) : form.append(part);
  find("[aria-invalid]", form)?.focus();
});

document.addEventListener("click", async ({ target }) => {
  const { dataset } = target;
  if ("opens" in dataset) target.nextElementSibling.showModal();
  if ("closes" in dataset) target.closest("dialog").close();
  if ("prints" in dataset) print();
  if (dataset.copies) {
    const source = document.getElementById(dataset.copies);
    getSelection().selectAllChildren(source);
    await navigator.clipboard.writeText(source.textContent);
    target.textContent = dataset.copied;
  }
});

// A page that the Back button brings out of memory may be of a session that has ended.
addEventListener("pageshow", (event) => event.persisted && location.reload());

labelCells(document);

/** A page that takes a while comes first without its content, and is asked for again. */
async function finishPage() {
  const { next, part } = await ask(location.href);
  if (next) return location.assign(next);
  if (find(".working", part)) return setTimeout(finishPage, 1000);
  const main = find("main", part);
  if (!main) return find(".working").replaceWith(part);
  document.title = find("title", part).textContent;
  labelCells(main);
  find("main").replaceWith(main);
}
if (find(".working")) finishPage();

const opener = find(".link-opener");
function openLink() {
  if (!location.hash) return;
  opener.elements.ticket.value = location.hash.slice(1);
  history.replaceState(null, "", location.pathname);
  opener.requestSubmit();
}
if (opener) {
  openLink();
  addEventListener("hashchange", openLink);
}

// Uploads

const AT_ONCE = 4;
const HIDDEN = /(^|\/)(\.|~\$|__MACOSX\/)/;
const upload = find("#upload");
const waiting = [];
const tally = { DONE: 0, TOTAL: 0, FAILED: 0 };
let senders = 0;

async function* filesIn(entry) {
  if (entry.isFile) {
    const file = await new Promise((got, failed) => entry.file(got, failed));
    yield { file, path: entry.fullPath.slice(1) };
    return;
  }
  const reader = entry.createReader();
  const more = () => new Promise((got, failed) => reader.readEntries(got, failed));
  for (let batch; (batch = await more()).length; ) for (const one of batch) yield* filesIn(one);
}

function count(change) {
  for (const [name, by] of Object.entries(change)) tally[name] += by;
  const status = find("#progress [role=status]");
  status.textContent = status.dataset.pattern.replace(/DONE|TOTAL|FAILED/g, (name) => tally[name]);
  Object.assign(find("#progress > progress"), { max: tally.TOTAL || 1, value: tally.DONE });
}

const badge = (state) => document.getElementById(state).content.cloneNode(true);

function add(files) {
  const manifest = new RegExp(`^(?:${upload.dataset.manifest})$`, "i");
  const fields = Object.fromEntries(new FormData(upload));
  const suffixes = upload.dataset.suffixes.split(" ");
  const readable = (path) => suffixes.some((suffix) => path.toLowerCase().endsWith(suffix));
  // With a path, the form is for a new version of one document.
  const refused = fields.path
    ? files.length !== 1 || !readable(files[0].path)
    : files.some(({ path }) => manifest.test(path));
  find("#refused").hidden = !refused;
  if (refused || !upload.reportValidity()) return;
  find("#progress").hidden = false;
  for (const { file, path } of files.filter(({ path }) => !HIDDEN.test(path))) {
    const row = find(".files").appendChild(document.createElement("li"));
    const [name, state] = ["span", "div"].map((tag) => row.appendChild(document.createElement(tag)));
    Object.assign(name, { className: "path", textContent: path });
    const outcome = !readable(path) ? "skipped" : file.size > upload.dataset.limit ? "too_large" : "queued";
    state.append(badge(outcome));
    count({ TOTAL: 1, DONE: outcome !== "queued", FAILED: outcome === "too_large" });
    if (outcome === "queued") waiting.push({ file, state, fields: { path, ...fields } });
  }
  while (senders < AT_ONCE && waiting.length) sendAll();
}

async function sendAll() {
  senders += 1;
  while (waiting.length) {
    const { file, state, fields } = waiting.shift();
    state.replaceChildren(badge("sending"));
    const headers = { "X-Console": new URLSearchParams(fields).toString() };
    const { next, part } = await ask("/console/upload", { method: "PUT", headers, body: file });
    do state.replaceChildren(part ?? (await ask(next)).part);
    while (find("[data-busy]", state));
    const failed = Boolean(find("[data-problem]", state));
    if (failed) find(".files").prepend(state.parentElement);
    count({ DONE: 1, FAILED: failed });
  }
  senders -= 1;
}

if (upload) {
  const zone = find(".drop");
  upload.addEventListener("submit", (event) => event.preventDefault());
  upload.addEventListener("change", ({ target }) => {
    if (!target.files) return;
    add([...target.files].map((file) => ({ file, path: file.webkitRelativePath || file.name })));
    target.value = "";
  });
  addEventListener("dragover", (event) => {
    event.preventDefault();
    zone.classList.add("over");
  });
  addEventListener("dragleave", () => zone.classList.remove("over"));
  addEventListener("drop", async (event) => {
    event.preventDefault();
    zone.classList.remove("over");
    // The browser takes the items back at the first await.
    const dropped = [...event.dataTransfer.items].map((it) => [it.webkitGetAsEntry(), it.getAsFile()]);
    const files = [];
    for (const [entry, file] of dropped) {
      if (entry) for await (const found of filesIn(entry)) files.push(found);
      else if (file) files.push({ file, path: file.name });
    }
    add(files);
  });
  addEventListener("beforeunload", (event) => senders && event.preventDefault());
}
