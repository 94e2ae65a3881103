// Reloads a tab when the server no longer has its client state (its "visit"): after an erase request from any tab,
// an idle timeout or a server restart.
const POLL_INTERVAL_MS = 5000;
const channel = new BroadcastChannel("sidlab-visit");
let visitId;

function reloadPage() {
  document.body.style.display = "none"; // removing the nodes would make a pending render throw
  location.reload();
}

function clearCorpusAndReload() {
  const url = new URL(location);
  url.searchParams.delete("speech");
  history.replaceState(null, "", url);
  for (const [name] of document.cookie.matchAll(/sidlab-speech-\d+/g)) document.cookie = `${name}=; Path=/`;
  reloadPage();
}

async function checkVisit() {
  const response = await fetch(`/sidlab/visits/${visitId}`, { cache: "no-store" }).catch(() => null);
  if (response?.ok && !(await response.json()).is_active) reloadPage();
}

/** Poll the status of the visit `id`, and reload the page when it is inactive. Called on every page run. */
export function watchVisit(id) {
  // Streamlit may reconnect as a new client before the next poll.
  if (visitId) return visitId !== id && checkVisit();
  visitId = id;
  channel.onmessage = clearCorpusAndReload;
  document.addEventListener("visibilitychange", checkVisit);
  setInterval(checkVisit, POLL_INTERVAL_MS);
}

/** Delete this client's state on the server, and reload all of its tabs. */
export async function eraseVisit() {
  await fetch("/sidlab/erase", { method: "POST" });
  channel.postMessage("erased");
  clearCorpusAndReload();
}
