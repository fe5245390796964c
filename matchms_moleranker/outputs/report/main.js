// Start-up and navigation. The address ends in #feature=ID, so that links and the back button work.

function select(feature) {
  listing.current = feature;
  showFeature(feature, listing.matchedHits.get(feature));
  scrollToCurrent();
  drawMap.mark?.(feature);
}

function goTo(feature) {
  select(feature);
  byId("detail").scrollTop = 0;
  location.hash = new URLSearchParams({ feature: data.id[feature] });
}

function followAddress() {
  const id = new URLSearchParams(location.hash.slice(1)).get("feature");
  const feature = data.id.includes(id) ? data.id.indexOf(id) : listing.rows[0];
  if (feature !== undefined && id !== data.id[listing.current]) select(feature);
}

function onKey(event) {
  const searching = event.target === byId("search"),
    move = { ArrowDown: 1, ArrowUp: -1 }[event.key];
  if (byId("run").open || event.altKey || event.ctrlKey || event.metaKey) return;
  if (event.key === "/" && !searching) byId("search").select();
  else if (move || (event.key === "Enter" && searching)) {
    const feature = listing.rows[move ? listing.rows.indexOf(listing.current) + move : 0];
    if (feature !== undefined) goTo(feature);
  } else return;
  event.preventDefault();
}

loadData()
  .then(() => {
    showOverview();
    setUpTable();
    fill(byId("detail"), note("This run has no features."));
    followAddress();
    onhashchange = followAddress;
    onkeydown = onKey;
    document.body.dataset.ready = "";
  })
  .catch((error) => {
    fill(
      byId("detail"),
      note(`This report cannot be shown (${error.message}). It needs a browser from 2023 or later.`),
    );
    throw error;
  });
