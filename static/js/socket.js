// A WebSocket that reconnects by itself, and shows the offline banner while it cannot.
const FIRST_RETRY_MS = 500;
const LONGEST_RETRY_MS = 15000;
// The range that a server's own close codes use: a refusal, which a retry would not change.
const FIRST_REFUSAL_CODE = 4000;

const lost = new Set();

function reportLost(connection, isLost) {
  if (isLost) lost.add(connection);
  else lost.delete(connection);
  document.getElementById("offline").hidden = lost.size === 0;
}

/**
 * Keep `path` connected. `onFrame(frame)` gets each parsed JSON frame, and
 * `onOpen()` runs on every connect. Returns `{close}`.
 */
export function connect(path, { onFrame, onOpen }) {
  const url = `${location.origin.replace(/^http/, "ws")}${path}`;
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
      onOpen?.();
    };
    socket.onclose = ({ code }) => {
      if (code >= FIRST_REFUSAL_CODE) return close();
      // A drop that the first retry heals is not worth a banner.
      reportLost(connection, failures > 0);
      const delay = Math.min(FIRST_RETRY_MS * 2 ** failures++, LONGEST_RETRY_MS);
      retry = setTimeout(open, delay * (0.5 + Math.random() / 2));
    };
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
