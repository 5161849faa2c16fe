// Talks to the dashboard's server. The page asks again only when it has dealt with the last answer, so it never lags.

const TIMEOUT_MS = 8000;

export async function call(path, options = {}) {
  const response = await fetch(`api/${path}`, { signal: AbortSignal.timeout(TIMEOUT_MS), ...options });
  if (response.status === 401) location.reload();
  const body = await response.json();
  if (!response.ok) throw new Error(body.error);
  return body;
}

export const emitterPath = (id) => `emitters/${encodeURIComponent(id)}`;

/** Runs `step` again and again, but not while the page is hidden. */
export async function repeat(restMs, step, failed = () => {}) {
  for (;;) {
    let waitMs = restMs();
    if (!document.hidden) {
      await step().catch((error) => {
        failed(error);
        waitMs = 1000;
      });
    }
    await new Promise((resume) => setTimeout(resume, waitMs));
  }
}
