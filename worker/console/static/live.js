// Keeps the element with `data-live` up to date, from the stream at that address.
const panels = document.querySelector("[data-live]");
const connection = document.getElementById("connection");
const RETRY_MS = 3000;
let stream;

function tell(isLive) {
  const text = isLive ? "Live" : "Not connected; this may be out of date";
  if (connection.textContent !== text) connection.textContent = text;
  connection.className = isLive ? "good" : "warn";
  panels.classList.toggle("stale", !isLive);
}

// Only what differs is replaced, so that focus, a selection and a tooltip survive an update.
function update(shown, fresh) {
  const [before, after] = [[...shown.childNodes], [...fresh.childNodes]];
  if (before.length !== after.length) return shown.replaceChildren(...after);
  before.forEach((node, index) => {
    const next = after[index];
    if (node.isEqualNode(next)) return;
    if (node.cloneNode().isEqualNode(next.cloneNode())) update(node, next);
    else node.replaceWith(next);
  });
}

// A browser opens only six connections to a host, so a tab in the background gives its own up.
function follow() {
  stream?.close();
  if (document.hidden) return;
  stream = new EventSource(panels.dataset.live);
  stream.onmessage = ({ data }) => {
    const fresh = document.createElement("template");
    fresh.innerHTML = JSON.parse(data);
    update(panels, fresh.content);
    tell(true);
  };
  stream.onerror = () => {
    tell(false);
    // After a refusal, such as a proxy's 502, the browser would not try again by itself.
    if (stream.readyState === EventSource.CLOSED) setTimeout(follow, RETRY_MS);
  };
}

document.addEventListener("visibilitychange", follow);
follow();
