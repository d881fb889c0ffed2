// The page works without this. It makes it a part of the Airflow around it.
const airflow = window.frameElement ? window.parent : null;

function followTheme() {
  const theme = airflow
    ? ["dark", "light"].find((name) => airflow.document.documentElement.classList.contains(name))
    : localStorage.getItem("theme");
  document.documentElement.dataset.theme = theme ?? "";
}

// A plugin's frame cannot load another page into the window, so a link to a log goes to Airflow's router.
function routeInAirflow(event) {
  const link = event.target.closest("a[target=_top]");
  if (!link || event.ctrlKey || event.metaKey || event.shiftKey) return;
  event.preventDefault();
  airflow.history.pushState(null, "", new URL(link.getAttribute("href"), location.href));
  airflow.dispatchEvent(new PopStateEvent("popstate"));
}

followTheme();
if (airflow) {
  new MutationObserver(followTheme).observe(airflow.document.documentElement, { attributeFilter: ["class"] });
  document.addEventListener("click", routeInAirflow);
}
