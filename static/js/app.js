// The entry module of every page.
import "./confirm.js";
import "./copy.js";
import "./navigation.js";
import "./requests.js";
import "./theme.js";
import "./toast.js";
import "./forms.js";
