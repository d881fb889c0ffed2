// The page works without this. It makes it a part of the Airflow around it.
const airflow = window.frameElement ? window.parent : null;
const home = new URL(".", location.href);
const place = airflow?.location.pathname;
const MARK = "#cat=";
const REFRESH_MILLISECONDS = 5000;

function followTheme() {
  const theme = airflow
    ? ["dark", "light"].find((name) => airflow.document.documentElement.classList.contains(name))
    : localStorage.getItem("theme");
  document.documentElement.dataset.theme = theme ?? "";
}

// Each view is an entry of Airflow's own history, with the view in its address. So it can be shared, and Back finds it.
function open(url) {
  const address = new URL(airflow.location.href);
  address.hash = MARK + encodeURIComponent(url.href.slice(home.href.length));
  airflow.history.pushState(airflow.history.state, "", address);
  location.replace(url);
}

// Newer versions of Airflow put a frame's path into their own, and then follow that themselves.
function isFollowedByAirflow() {
  return airflow.location.pathname.includes(home.pathname.replace(/\/$/, "") + "/") || airflow.location.pathname.endsWith("/cat");
}

function followAddress() {
  if (!window.frameElement?.isConnected || airflow.location.pathname !== place || isFollowedByAirflow()) return;
  const { hash } = airflow.location;
  const wanted = hash.startsWith(MARK)
    ? new URL(decodeURIComponent(hash.slice(MARK.length)), home)
    : new URL(window.frameElement.src);
  if (wanted.href.startsWith(home.href) && wanted.href !== location.href) location.replace(wanted);
}

// A plugin's frame cannot load another page into the window, so a link to a log goes to Airflow's router.
function followLink(event) {
  const link = event.target.closest("a");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  const url = new URL(link.getAttribute("href"), location.href);
  if (link.getAttribute("target") === "_blank") return openInNewTab(url);
  if (link.getAttribute("target") !== "_top") return open(url);
  airflow.history.pushState(null, "", url);
  airflow.dispatchEvent(new PopStateEvent("popstate"));
}

// A plugin's frame may neither print nor open a tab, so Airflow's own document opens it.
function openInNewTab(url) {
  Object.assign(airflow.document.createElement("a"), { href: url, target: "_blank" }).click();
}

function followSearch(event) {
  if (event.target.method !== "get") return;
  event.preventDefault();
  open(new URL(`?${new URLSearchParams(new FormData(event.target))}`, location.href));
}

// A task's tab stays open while the task runs again.
async function refresh() {
  const main = document.querySelector("main[data-refreshes]");
  if (!main || document.hidden) return;
  const response = await fetch(location.href);
  const fresh = new DOMParser().parseFromString(await response.text(), "text/html").querySelector("main");
  if (response.ok && fresh.innerHTML !== main.innerHTML) main.replaceWith(fresh);
}

followTheme();
if (location.hash === "#print") addEventListener("load", () => print());
setInterval(refresh, REFRESH_MILLISECONDS);
if (airflow) {
  const themes = new MutationObserver(followTheme);
  themes.observe(airflow.document.documentElement, { attributeFilter: ["class"] });
  document.addEventListener("click", followLink);
  document.addEventListener("submit", followSearch);
  airflow.addEventListener("popstate", followAddress);
  addEventListener("pagehide", () => {
    themes.disconnect();
    airflow.removeEventListener("popstate", followAddress);
  });
  if (airflow.location.hash.startsWith(MARK) && location.href === window.frameElement.src) followAddress();
}
