// Talks to the dashboard's server.

const TIMEOUT_MS = 10000;
const RETRY_MS = 1000;

export async function call(path, options = {}, timeoutMs = TIMEOUT_MS) {
  const response = await fetch(`api/${path}`, { signal: AbortSignal.timeout(timeoutMs), ...options }).catch(() => {
    throw new Error("the dashboard's server does not answer");
  });
  if (response.status === 401) location.reload();
  const body = await response.json();
  if (!response.ok) throw new Error(body.error);
  return body;
}

export const queryOf = (values) => new URLSearchParams(Object.entries(values).filter(([, value]) => value !== null));
export const emitterPath = (key) => `emitters/${encodeURIComponent(key)}`;

/** Runs `step` again and again, but not while the page is hidden. */
export async function repeat(restMs, step, failed = () => {}) {
  for (;;) {
    let waitMs = restMs();
    if (!document.hidden) {
      await step().catch((error) => {
        failed(error);
        waitMs = RETRY_MS;
      });
    }
    await new Promise((resume) => setTimeout(resume, waitMs));
  }
}

/** Shows the server that a page is open, even a hidden one, so that it stays after its sources have ended. */
export function stayPresent() {
  const address = new URL("api/presence", location.href.replace(/^http/, "ws"));
  new WebSocket(address).onclose = () => setTimeout(stayPresent, RETRY_MS);
}
