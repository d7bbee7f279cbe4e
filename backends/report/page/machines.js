// What lies where: in a local store, among the SPEs, on the array.

/** @param {Breakdown} breakdown */
function breakdownView(breakdown) {
  const used = breakdown.parts.reduce((sum, part) => sum + part.amount, 0);
  const whole = Math.max(breakdown.capacity, used);
  const parts = breakdown.parts
    .filter((part) => part.amount > 0)
    .map((part, index) => ({
      ...part,
      colour: colour(index),
      name: `${part.name} ${amountText(part.amount, breakdown.unit)} (${((100 * part.amount) / whole).toFixed(1)}%)`,
    }));
  const pieces = parts.map((part) =>
    html("div", {
      style: `width: ${(100 * part.amount) / whole}%; background: ${part.colour}`,
      "data-tip": part.name,
      ...fromLines([part.origin]),
    }),
  );
  const of = breakdown.capacity > 0 ? ` of ${amountText(breakdown.capacity, breakdown.unit)}` : "";
  const title = html(
    "h3",
    {},
    breakdown.title,
    html("span", { class: "faint" }, ` ${amountText(used, breakdown.unit)}${of}`),
  );
  return html("div", {}, title, html("div", { class: "bar" }, pieces), legend(parts));
}

/** @param {Butterflies} butterflies */
function butterfliesView({ stages, note }) {
  if (stages.length === 0) return undefined;
  const count = stages[0].owners.length;
  const step = Math.min(130, 860 / stages.length);
  const y = (/** @type {number} */ line) => 28 + line * Math.min(22, 440 / count);
  const columns = stages.map((stage, index) => {
    const [left, right] = [10 + index * step, 10 + (index + 1) * step];
    const lines = stage.owners.map((owner, line) => {
      const other = line ^ stage.distance;
      const wings =
        `M${left} ${y(line)}H${right}` + (other < count ? `M${left + 8} ${y(other)}L${right - 8} ${y(line)}` : "");
      return svg(
        "g",
        { "data-tip": `${stage.label}: line ${line} meets ${other}, on SPE ${owner}` },
        svg("path", { d: wings, stroke: colour(owner), class: "wing" }),
        svg("circle", { cx: right - 8, cy: y(line), r: 2.2, fill: colour(owner) }),
      );
    });
    return svg(
      "g",
      {},
      svg("text", { x: (left + right) / 2, y: 14, class: "centred" }, shortened(stage.label, step / 6.5)),
      lines,
    );
  });
  const owners = [...new Set(stages.flatMap((stage) => stage.owners))].sort();
  return html(
    "div",
    {},
    drawing(20 + step * stages.length, y(count), columns),
    legend(owners.map((owner) => ({ name: `SPE ${owner}`, colour: colour(owner) }))),
    caption(note),
  );
}

const UNIT = { width: 186, gap: 22, margin: 34, line: 14, characters: 26, between: 26 };

/** @param {Unit} unit @param {{x: number, y: number, height: number}} box */
function unitView(unit, { x, y, height }) {
  const text = (/** @type {string} */ content, /** @type {number} */ line, kind = "") =>
    svg(
      "text",
      { x: x + 6, y: y + (line + 1) * UNIT.line, class: `code ${kind}` },
      shortened(content, UNIT.characters),
    );
  const fullness = unit.window && `${unit.window}: ${(100 * unit.window_fill).toFixed(1)}% of its LMM`;
  const gauge = (/** @type {number} */ share, /** @type {string} */ kind) =>
    svg("rect", {
      x: x + 6,
      y: y + height - 8,
      width: Math.max(2, (UNIT.width - 12) * Math.min(share, 1)),
      height: 4,
      class: kind,
    });
  const details = [`row ${unit.row}, column ${unit.column}`, ...unit.lines, fullness].filter(Boolean).join("\n");
  return svg(
    "g",
    { class: unit.loop_control ? "unit control" : "unit", "data-tip": details, ...fromLines(unit.origins) },
    svg("rect", { x, y, width: UNIT.width, height, rx: 4, class: "box" }),
    unit.lines.map((line, index) => text(line, index)),
    unit.window !== "" && [
      text(unit.window, unit.lines.length, "window"),
      gauge(1, "empty"),
      gauge(unit.window_fill, "full"),
    ],
  );
}

/** @param {UnitGrid} grid */
function gridView(grid) {
  const heights = Array.from({ length: Math.max(1, ...grid.units.map((unit) => unit.row + 1)) }, () => UNIT.line + 6);
  for (const unit of grid.units) {
    heights[unit.row] = Math.max(
      heights[unit.row],
      unit.lines.length * UNIT.line + 6 + (unit.window ? UNIT.line + 7 : 0),
    );
  }
  const tops = [24];
  for (const height of heights) tops.push(tops[tops.length - 1] + height + UNIT.between);
  const box = (/** @type {number} */ row, /** @type {number} */ column) => ({
    x: UNIT.margin + column * (UNIT.width + UNIT.gap),
    y: tops[row],
    height: heights[row],
  });
  const right = box(0, 4).x;
  const frame = heights.map((height, row) =>
    svg(
      "g",
      {},
      svg("text", { x: 4, y: tops[row] + 14, class: "faint" }, `${row}`),
      svg("text", { x: right, y: tops[row] + 14, class: "faint" }, `${grid.crossing[row] ?? ""}`),
      [0, 1, 2, 3].map((column) =>
        svg("rect", { ...box(row, column), width: UNIT.width, height, rx: 4, class: "vacant" }),
      ),
    ),
  );
  const routes = grid.routes
    .filter((route) => route.to_row > route.from_row && route.to_row < heights.length)
    .map((route) => {
      const [from, to] = [box(route.from_row, route.from_column), box(route.to_row, route.to_column)];
      const [x0, y0, x1] = [
        from.x + UNIT.width / 2,
        from.y + from.height,
        to.x + UNIT.width / 2 + 12 * (route.from_column - route.to_column),
      ];
      const bend = (/** @type {number} */ x, /** @type {number} */ y) => `Q${x} ${y} `;
      // A value that skips rows runs down the gap beside its source.
      const lane = from.x + UNIT.width + 4 + ((route.from_row * 3) % (UNIT.gap - 6));
      const [first, last] = [y0 + 8, to.y - 8 - route.from_column * 2];
      const path =
        route.to_row === route.from_row + 1
          ? `C${x0} ${to.y - 6} ${x1} ${y0 + 6} ${x1} ${to.y}`
          : `${bend(x0, first)}${x0 + 10} ${first}H${lane}V${last}H${x1 + (lane > x1 ? 8 : -8)}${bend(x1, last)}${x1} ${to.y}`;
      const source = grid.units.find((unit) => unit.row === route.from_row && unit.column === route.from_column);
      return svg("path", {
        d: `M${x0} ${y0}${path}`,
        class: "route",
        stroke: colour(route.from_row + route.from_column),
        "data-tip": route.value,
        ...fromLines(source?.origins ?? []),
      });
    });
  const headings = [0, 1, 2, 3].map((column) =>
    svg("text", { x: box(0, column).x + UNIT.width / 2, y: 14, class: "centred faint" }, `column ${column}`),
  );
  return html(
    "div",
    {},
    legend([
      { name: "operations", colour: "var(--compute)" },
      { name: "loop control", colour: "var(--control)" },
      { name: "LMM window and its fill", colour: "var(--transfer)" },
    ]),
    html(
      "div",
      { class: "tall" },
      drawing(
        right + 50,
        tops[heights.length],
        headings,
        svg("text", { x: right - 10, y: 14, class: "faint" }, "crossing"),
        frame,
        routes,
        grid.units.map((unit) => unitView(unit, box(unit.row, unit.column))),
      ),
    ),
  );
}
