// Creates one history entry per page, so that Back restores that page's query parameters. Streamlit would add an
// entry for each parameter that the server changes, and clear the parameters just before navigating.
const pushNativeState = history.pushState.bind(history);
let urlAtLinkClick;

addEventListener("click", (event) => event.target.closest?.("a") && (urlAtLinkClick = new URL(location)), true);

history.pushState = (state, title, url) => {
  if (new URL(url, location).pathname === location.pathname) return history.replaceState(state, title, url);
  if (urlAtLinkClick?.pathname === location.pathname) history.replaceState(history.state, "", urlAtLinkClick);
  urlAtLinkClick = null;
  pushNativeState(state, title, url);
};
