// The server draws everything. This puts its updates in place, and tells it what the person does.

const $ = (id) => document.getElementById(id);
const [timeline, composer, text] = ["timeline", "composer", "text"].map($);
const FOCUSABLE = "a, button, input, select, textarea, [tabindex]";

// Talking to the server. The page's own query says who acts, and where.

async function post(path, body, query = {}) {
  const search = new URLSearchParams({ ...Object.fromEntries(new URLSearchParams(location.search)), ...query });
  const response = await fetch(`/playground/${path}?${search}`, { method: "POST", body, headers: { Accept: "application/json" } })
    .catch(() => Promise.reject(new Error("moonbus dev does not answer. Is it still running?")));
  if (response.status === 401) throw new Error("Open the link that moonbus dev has printed, then try again.");
  const answer = await response.json();
  if (!response.ok) throw new Error(`${answer.error[0].toUpperCase()}${answer.error.slice(1)}.`);
  return answer;
}

const act = (action, given = {}) => post(`do/${action}`, JSON.stringify(given));

/** Shows what goes wrong in `work`: in the dialog that is open, or else above the composer. */
async function attempt(work) {
  const problem = document.querySelector("dialog[open] form > .objection") ?? $("problem");
  problem.textContent = "";
  try {
    await work();
  } catch (error) {
    problem.textContent = error.message;
  }
}

// Live updates. Only items that have changed are touched, so the rest keep their focus and selection.

let follows = true; // whether the timeline stays at its end as it grows
let events;

const isAtEnd = () => timeline.scrollHeight - timeline.scrollTop - timeline.clientHeight < 24;

function scrollToEnd() {
  timeline.scrollTop = timeline.querySelector(".welcome") ? 0 : timeline.scrollHeight;
  follows = $("latest").hidden = true;
}

/** Keeps what is the same, so that a link can be clicked and text selected in a message that is growing. */
function patch(old, fresh) {
  if (old.isEqualNode(fresh)) return old;
  // A button is never made into another one, which the next Enter would press.
  const isFrame = old.nodeName === fresh.nodeName && ["ARTICLE", "DIV"].includes(old.nodeName);
  if (!isFrame || old.childNodes.length !== fresh.childNodes.length) {
    old.replaceWith(fresh);
    return fresh;
  }
  for (const name of old.getAttributeNames()) if (!fresh.hasAttribute(name)) old.removeAttribute(name);
  for (const { name, value } of fresh.attributes) old.setAttribute(name, value);
  [...fresh.childNodes].forEach((child, at) => patch(old.childNodes[at], child));
  return old;
}

function redraw(old, html) {
  const fresh = Object.assign(document.createElement("template"), { innerHTML: html }).content.firstElementChild;
  if (!old) return fresh;
  const focused = old.contains(document.activeElement) && document.activeElement;
  const item = patch(old, fresh);
  if (focused && !focused.isConnected) {
    const isTwin = (other) => other.textContent === focused.textContent && other.ariaLabel === focused.ariaLabel;
    ([...item.querySelectorAll(FOCUSABLE)].find(isTwin) ?? item).focus({ preventScroll: true });
  }
  return item;
}

function update(region, items) {
  const wanted = new Set(items.map(([id]) => id));
  for (const old of [...region.children].filter((child) => !wanted.has(child.id))) {
    const hadFocus = old.contains(document.activeElement);
    old.remove();
    if (hadFocus) text.focus({ preventScroll: true });
  }
  items.forEach(([id, revision, html], at) => {
    const item = $(id)?.dataset.revision === revision ? $(id) : redraw($(id), html);
    if (region.children[at] !== item) region.insertBefore(item, region.children[at]);
  });
}

function listen() {
  events?.close();
  if (document.hidden) return; // a browser has only six connections for all the tabs of one host
  events = new EventSource(`/playground/live${location.search}`);
  events.onerror = events.onopen = (event) => ($("offline").hidden = event.type === "open");
  events.onmessage = (event) => {
    const [last, wasFollowing] = [timeline.lastElementChild.id, isAtEnd() || timeline.querySelector(".welcome")];
    for (const [region, items] of Object.entries(JSON.parse(event.data))) update($(region), items);
    if (wasFollowing) scrollToEnd();
    else if (timeline.lastElementChild.id !== last) $("latest").hidden = false;
    openModal();
  };
}

timeline.addEventListener("scroll", () => ($("latest").hidden ||= follows = isAtEnd()));
new ResizeObserver(() => follows && scrollToEnd()).observe(timeline);
document.addEventListener("visibilitychange", listen);
$("latest").onclick = scrollToEnd;

// The composer.

const draft = composer.dataset.draft;
const pendingFiles = new Map(); // by the button that removes each
let sending = Promise.resolve();

/** One at a time, so that quick messages arrive in order. What is refused returns to the composer. */
function send(message, files = []) {
  sending = sending.then(() => attempt(async () => {
    try {
      const ids = [];
      for (const file of files) ids.push((await post("files", file, { name: file.name })).id);
      await act("say", { text: message, files: ids });
      scrollToEnd();
    } catch (error) {
      setText([message, text.value].filter(Boolean).join("\n"));
      attach(files);
      throw error;
    }
  }));
}

function setText(value) {
  text.value = value;
  text.dispatchEvent(new Event("input"));
}

function attach(files) {
  const [limit, most] = [composer.dataset.maxFileBytes, composer.dataset.mostFiles].map(Number);
  for (const file of files) {
    if (file.size > limit) throw new Error(`${file.name} is too large: the bot reads files of up to ${limit / 2 ** 20} MB.`);
    if (pendingFiles.size >= most) throw new Error(`A message takes no more than ${most} files.`);
    const chip = Object.assign(document.createElement("button"), { type: "button", className: "small", textContent: file.name });
    chip.ariaLabel = `Remove ${file.name}`;
    chip.onclick = () => {
      pendingFiles.delete(chip);
      chip.remove();
      text.focus();
    };
    pendingFiles.set(chip, file);
    $("pending").append(chip);
  }
  text.focus();
}

/** The "@a" or "#gen" that ends at the caret. */
const begunWord = () => text.value.slice(0, text.selectionStart).match(/(?<!\S)[@#][\w-]*$/)?.[0].toLowerCase();

function complete(button) {
  text.setRangeText(`${button.value} `, text.selectionStart - begunWord().length, text.selectionStart, "end");
  text.dispatchEvent(new Event("input"));
  text.focus();
}

composer.onsubmit = (event) => {
  event.preventDefault();
  if (!text.value.trim() && !pendingFiles.size) return;
  send(text.value, [...pendingFiles.values()]);
  pendingFiles.clear();
  $("pending").replaceChildren();
  setText("");
};
text.oninput = () => {
  const [word, buttons] = [begunWord(), [...$("completions").querySelectorAll("button")]];
  for (const button of buttons) button.hidden = !word || !button.value.toLowerCase().startsWith(word);
  $("completions").hidden = buttons.every((button) => button.hidden);
  sessionStorage[draft] = text.value.slice(0, 100_000);
};
text.onkeydown = (event) => {
  const completion = begunWord() && document.querySelector("#completions:not([hidden]) button:not([hidden])");
  if (event.key === "Escape") $("completions").hidden = true;
  if (event.shiftKey || event.isComposing || !(event.key === "Enter" || (event.key === "Tab" && completion))) return;
  event.preventDefault();
  if (event.key === "Tab") complete(completion);
  else composer.requestSubmit();
};
text.onpaste = (event) => attempt(() => attach(event.clipboardData.files));
$("completions").onclick = (event) => event.target.value && begunWord() && complete(event.target);
$("attach").onclick = () => $("picker").click();
$("picker").onchange = ({ target }) => attempt(() => attach(target.files)).then(() => (target.value = ""));
for (const name of ["dragover", "dragleave", "drop"]) {
  document.addEventListener(name, (event) => {
    if (!event.dataTransfer.types.includes("Files")) return;
    event.preventDefault();
    composer.classList.toggle("dropping", name === "dragover");
    if (name === "drop") attempt(() => attach(event.dataTransfer.files));
  });
}

// Buttons, menus and dialogs.

const tsAround = (element) => element.closest("[data-ts]")?.dataset.ts;

function stateOf(control) {
  const inputs = control.matches(".choices") ? control.querySelectorAll(":checked") : [control];
  const { control: type, block: block_id, action: action_id } = control.dataset;
  return { type, block_id, action_id, values: [...inputs].map((input) => input.value) };
}

function use(control) {
  if (!tsAround(control) || (control.dataset.question && !confirm(control.dataset.question))) return;
  return act("click", { ts: tsAround(control), control: stateOf(control) });
}

function openDialog(dialog, message) {
  dialog.dataset.ts = message.dataset.ts;
  dialog.querySelector("form").reset();
  dialog.querySelector(".objection").textContent = "";
  dialog.showModal();
  return dialog;
}

function openModal() {
  const modal = document.querySelector("#modal dialog:not([data-shown])");
  if (!modal) return;
  modal.dataset.shown = "";
  modal.onclose = () => attempt(() => act("close", { modal: modal.id }));
  modal.showModal();
}

async function submitModal(modal) {
  const controls = [...modal.querySelectorAll(".question [data-control]")];
  const { objections } = await act("submit", { modal: modal.id, controls: controls.map(stateOf) });
  for (const control of controls) {
    const objection = objections[control.dataset.block];
    control.closest(".question").querySelector(".objection").textContent = objection ?? "";
    control.ariaInvalid = objection ? "true" : null;
  }
  modal.querySelector("[aria-invalid]")?.focus();
}

const tools = {
  react: (message) => openDialog($("reactor"), message),
  edit: (message) => (openDialog($("editor"), message).querySelector("textarea").value = message.dataset.typed),
  delete: (message) => act("delete", { ts: message.dataset.ts }),
};

async function press(button) {
  const { tool, reaction, say, close, control, do: action } = button.dataset;
  if (tool) await tools[tool](button.closest("[data-ts]"));
  if (control) await use(button);
  if (say) send(say);
  if (reaction) await act("react", { ts: tsAround(button), name: reaction });
  if (reaction || close !== undefined) button.closest("dialog")?.close();
  if (action) {
    if ($("rail").matches(":popover-open")) $("rail").hidePopover();
    const answer = await act(action);
    if (answer.location) location.assign(answer.location);
  }
}

document.addEventListener("click", ({ target }) => {
  const button = target.closest("button[type=button]");
  if (button && !composer.contains(button)) attempt(() => press(button));
});
timeline.addEventListener("change", ({ target }) => attempt(() => use(target.closest("[data-control]"))));
document.addEventListener("submit", (event) => {
  const dialog = event.target.closest("dialog");
  if (!dialog) return;
  event.preventDefault();
  const action = { editor: "edit", reactor: "react" }[dialog.id];
  const given = { ts: dialog.dataset.ts, ...Object.fromEntries(new FormData(event.target)) };
  attempt(() => (action ? act(action, given).then(() => dialog.close()) : submitModal(dialog)));
});

if (!text.value) setText(sessionStorage[draft] ?? "");
scrollToEnd();
openModal();
listen();
