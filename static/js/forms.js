// What keeps every form, in admin too, from acting twice or losing what was typed.
import "./drafts.js";
import "./submissions.js";
import "./taps.js";
