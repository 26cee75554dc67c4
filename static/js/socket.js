// A WebSocket that reconnects by itself, and shows the offline banner while it cannot.
const FIRST_RETRY_MS = 500;
const LONGEST_RETRY_MS = 15000;
// The server's close codes that a retry would not change. Its 4401 is not one of them: a change
// of password ends the login that a socket was opened with, and gives this browser a new one.
const FORBIDDEN = 4403;
export const GONE = 4404;

const lost = new Set();

function reportLost(connection, isLost) {
  if (isLost) lost.add(connection);
  else lost.delete(connection);
  document.getElementById("offline").hidden = lost.size === 0;
}

/** A browser is not told why a handshake failed, so ask for the page: it may have been refused. */
async function isPageGone(page) {
  const response = await fetch(page, { method: "HEAD" }).catch(() => null);
  if (response?.redirected && new URL(response.url).pathname === document.body.dataset.loginUrl) {
    location.assign(`${document.body.dataset.loginUrl}?next=${encodeURIComponent(location.pathname + location.search)}`);
  }
  return response?.status === 404;
}

/**
 * Keep `path` connected in the page's workspace. `onFrame(frame)` gets each parsed JSON frame, and
 * `onRefusal(code)` runs if the server ends it for good or `page` is gone. Returns `{close}`.
 */
export function connect(path, { onFrame, onRefusal, page = location.href }) {
  const { workspace } = document.body.dataset;
  const url = `${location.origin.replace(/^http/, "ws")}${path}${workspace ? `?workspace=${workspace}` : ""}`;
  const connection = { close };
  let socket;
  let retry;
  let failures = 0;

  function open() {
    clearTimeout(retry);
    socket = new WebSocket(url);
    socket.onmessage = ({ data }) => onFrame(JSON.parse(data));
    socket.onopen = () => {
      failures = 0;
      reportLost(connection, false);
    };
    socket.onclose = ({ code }) => {
      if (code === FORBIDDEN || code === GONE) return refuse(code);
      if (failures > 0) isPageGone(page).then((gone) => gone && refuse(GONE));
      // A drop that the first retry heals is not worth a banner.
      reportLost(connection, failures > 0);
      const delay = Math.min(FIRST_RETRY_MS * 2 ** failures++, LONGEST_RETRY_MS);
      retry = setTimeout(open, delay * (0.5 + Math.random() / 2));
    };
  }

  function refuse(code) {
    close();
    onRefusal(code);
  }

  function retryNow() {
    if (!document.hidden && socket.readyState === WebSocket.CLOSED) open();
  }

  function close() {
    clearTimeout(retry);
    removeEventListener("online", retryNow);
    removeEventListener("visibilitychange", retryNow);
    socket.onclose = null;
    socket.close();
    reportLost(connection, false);
  }

  addEventListener("online", retryNow);
  addEventListener("visibilitychange", retryNow);
  open();
  return connection;
}
