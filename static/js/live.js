// Turns the user's socket into counts, toasts and navi:TOPIC events on <body>.
import { connect } from "./socket.js";
import { toast } from "./toast.js";

const TOPICS = ["deliveries", "sessions", "approvals", "backtests", "timers", "on_call", "notifications"];
const THROTTLE_MS = 1000;
const { homeUrl } = document.body.dataset;

/** The first change is announced at once, and the last of a burst is never dropped. */
function announcer(topic) {
  let resting = false;
  let missed = false;
  return function announce() {
    missed = resting;
    if (resting) return;
    resting = true;
    document.body.dispatchEvent(new Event(`navi:${topic}`));
    setTimeout(() => {
      resting = false;
      if (missed) announce();
    }, THROTTLE_MS);
  };
}

const announce = Object.fromEntries(TOPICS.map((topic) => [topic, announcer(topic)]));
const counts = {};

function setCount(name, value, topic) {
  if (name in counts && counts[name] !== value) announce[topic]();
  counts[name] = value;
  for (const element of document.querySelectorAll(`[data-count="${name}"]`)) {
    element.textContent = value;
    element.hidden = !value;
  }
}

const handlers = {
  session_sync({ session_id, unread, approvals }) {
    // With no session named, anything may have changed: the socket is new, or it lost frames.
    if (!session_id) TOPICS.forEach((topic) => announce[topic]());
    setCount("unread", unread, "notifications");
    setCount("approvals", approvals, "approvals");
  },
  notification({ id, text, subtitle, level, unread }) {
    setCount("unread", unread, "notifications");
    announce.notifications();
    toast({ message: text, about: subtitle, level, href: `${homeUrl}notifications/${id}` });
  },
  changed: ({ topic }) => announce[topic]?.(),
};

connect("/ws/user", {
  page: homeUrl,
  onFrame: (frame) => handlers[frame.type]?.(frame),
  onRefusal: () => toast({ message: "You no longer have access to this page.", level: "error", href: "/app/" }),
});
