// Puts the page together.

/** @typedef {[string, Element | false | undefined][]} Views */

/** @param {KernelReport} report @returns {Views} */
function reportViews(report) {
  const title = (/** @type {{title: string}} */ item) => item.title;
  const longestLoopsFirst = [...report.pipes].sort((a, b) => b.cycles.length - a.cycles.length);
  const passes = report.passes.filter((pass) => pass.dump);
  return [
    ["Timeline", report.timeline.tracks.length > 0 && new TimelineView(report.timeline).element()],
    ["Array", tabs(report.grids, title, gridView)],
    ["Butterflies", butterfliesView(report.butterflies)],
    ["Decisions", decisionsView(report)],
    ["Breakdown", report.breakdowns.length > 0 && html("div", {}, report.breakdowns.map(breakdownView))],
    ["Plan", report.plan !== "" && listingView(report.plan)],
    ["Dataflow", dataflowView(report)],
    ["Roofline", rooflineView(report)],
    ["Pipes", tabs(longestLoopsFirst, title, pipesView)],
    ["Code", tabs(report.code, title, (listing) => listingView(listing.text, listing.origins))],
    [
      "Passes",
      tabs(
        passes,
        (pass) => `${pass.name} (${timeText(pass.seconds)})`,
        (pass) => listingView(pass.dump),
      ),
    ],
  ];
}

/** @param {Sweep} sweep @returns {Views} */
function sweepViews(sweep) {
  const time = sweep.points.some((point) => point.cycles !== null) ? "modelled time" : "time";
  const speed = (/** @type {SweepPoint} */ point, /** @type {SweepPoint} */ first) =>
    Number(first.seconds) / Number(point.seconds);
  return [
    ["Time", sweepPlot(sweep, time, (point) => Number(point.seconds), timeText)],
    ["Speed-up", sweepPlot(sweep, "speed over the first", speed, (value) => `${Number(value.toPrecision(3))}x`)],
    ["Figures", sweepTable(sweep)],
  ];
}

function start() {
  /** @type {KernelReport | Sweep} */
  const data = JSON.parse(document.getElementById("data")?.textContent ?? "");
  const report = "points" in data ? undefined : data;
  const views = ("points" in data ? sweepViews(data) : reportViews(data)).filter(([, view]) => view);
  document.title = data.title;
  document.body.append(
    html(
      "header",
      {},
      html("h1", {}, data.title),
      report && html("p", {}, report.verdict.trim()),
      report?.results.map(([name, summary]) => html("p", {}, html("b", {}, `${name}: `), summary)),
    ),
    html(
      "nav",
      {},
      views.map(([name]) => html("a", { href: `#${name}` }, name)),
    ),
    html(
      "div",
      { class: "panes" },
      report && sourceView(report),
      html(
        "main",
        {},
        views.map(([name, view]) => html("section", { id: name }, html("h2", {}, name), view)),
      ),
    ),
    tip,
  );
  document.addEventListener("mousemove", point);
}
