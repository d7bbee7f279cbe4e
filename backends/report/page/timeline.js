// The timeline, on a canvas since it may have tens of thousands of spans.

const ACTIVITIES = ["compute", "transfer", "stall", "control"];
const LANE_HEIGHT = 18;
const TRACK_GAP = 10;
const AXIS_HEIGHT = 24;
const MOST_TRANSFER_LANES = 4;

/** @typedef {{span: Span, top: number, height: number}} Bar */

/**
 * A track's own work is one lane. Transfers that overlap it or each other go into thinner lanes below.
 * @param {Span[]} spans @param {number} top
 */
function layOutTrack(spans, top) {
  const inTurn = spans.every((span, index) => index === 0 || spans[index - 1].end <= span.start);
  const isTransfer = (/** @type {Span} */ span) => !inTurn && ACTIVITIES[span.activity] === "transfer";
  const work = spans.filter((span) => !isTransfer(span)).map((span) => ({ span, top, height: LANE_HEIGHT }));
  const below = top + (work.length > 0 ? LANE_HEIGHT + 1 : 0);
  /** @type {number[]} */
  const busyUntil = [];
  const transfers = spans
    .filter(isTransfer)
    .sort((a, b) => a.start - b.start)
    .map((span) => {
      const free = busyUntil.findIndex((time) => time <= span.start);
      const lane =
        free >= 0
          ? free
          : busyUntil.length < MOST_TRANSFER_LANES
            ? busyUntil.length
            : busyUntil.indexOf(Math.min(...busyUntil));
      busyUntil[lane] = Math.max(span.end, busyUntil[lane] ?? 0);
      return { span, lane };
    });
  const height = work.length > 0 ? 8 : LANE_HEIGHT / Math.max(busyUntil.length, 1);
  const bars = [
    ...work,
    ...transfers.map(({ span, lane }) => ({ span, top: below + lane * height, height: height - 1 })),
  ];
  return { bars, bottom: Math.max(below + busyUntil.length * height, top + LANE_HEIGHT) };
}

class TimelineView {
  /** @param {Timeline} timeline */
  constructor(timeline) {
    this.timeline = timeline;
    /** @type {Bar[]} */
    this.bars = [];
    this.height = AXIS_HEIGHT;
    this.tops = timeline.tracks.map((track) => {
      const top = this.height;
      const { bars, bottom } = layOutTrack(track.spans, top);
      this.bars = this.bars.concat(bars);
      this.height = bottom + TRACK_GAP;
      return top;
    });
    this.margin = 16 + 7 * Math.max(...timeline.tracks.map((track) => track.name.length));
    this.end = this.bars.reduce((end, bar) => Math.max(end, bar.span.end), 1e-9);
    this.from = 0;
    this.to = this.end;
    this.scale = 1;
    this.onlyCritical = html("input", { type: "checkbox" });
    this.range = html("output");
    this.canvas = html("canvas", { style: `height: ${this.height}px` });
    this.listen();
  }

  listen() {
    const draw = () => this.draw();
    this.canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      this.zoom(Math.exp(event.deltaY / 400), this.timeAt(event.offsetX));
    });
    this.canvas.addEventListener("dblclick", () => this.show(0, this.end));
    this.canvas.addEventListener("mousemove", (event) => this.move(event));
    this.onlyCritical.addEventListener("change", draw);
    document.addEventListener("lit", draw);
    matchMedia("(prefers-color-scheme: dark)").addEventListener("change", draw);
    new ResizeObserver(draw).observe(this.canvas);
  }

  element() {
    const button = (/** @type {string} */ name, /** @type {number} */ factor) => {
      const made = html("button", { type: "button" }, name);
      made.addEventListener("click", () => this.zoom(factor, (this.from + this.to) / 2));
      return made;
    };
    const seen = ACTIVITIES.filter((_, activity) => this.bars.some((bar) => bar.span.activity === activity));
    const critical =
      this.bars.some((bar) => bar.span.critical) &&
      html("label", {}, this.onlyCritical, "critical path alone (underlined)");
    return html(
      "div",
      {},
      html(
        "div",
        { class: "tabs" },
        button("Zoom in", 0.5),
        button("Zoom out", 2),
        button("All", 1e30),
        critical,
        this.range,
      ),
      this.canvas,
      legend(seen.map((name) => ({ name, colour: `var(--${name})` }))),
      caption(
        `Scroll to zoom and drag to move. ${this.timeline.arrows.length > 0 ? "Arrows are signals. " : ""}${this.timeline.note}`,
      ),
    );
  }

  /** @param {number} time */
  xOf(time) {
    return this.margin + (time - this.from) * this.scale;
  }

  /** @param {number} x */
  timeAt(x) {
    return this.from + (x - this.margin) / this.scale;
  }

  /** @param {number} from @param {number} length */
  show(from, length) {
    this.from = Math.max(0, Math.min(from, this.end - length));
    this.to = this.from + length;
    this.draw();
  }

  /** @param {number} factor @param {number} fixed */
  zoom(factor, fixed) {
    const length = Math.min(this.end, Math.max((this.to - this.from) * factor, 10));
    this.show(fixed - ((fixed - this.from) * length) / (this.to - this.from), length);
  }

  /** @param {MouseEvent} event */
  move(event) {
    if (event.buttons & 1) this.show(this.from - event.movementX / this.scale, this.to - this.from);
    const [x, y] = [event.offsetX, event.offsetY];
    const under = (/** @type {Bar} */ { span, top, height }) =>
      y >= top &&
      y <= top + height &&
      x >= Math.max(this.xOf(span.start), this.margin) - 1 &&
      x <= this.xOf(span.end) + 1;
    const span = this.bars.find(under)?.span;
    this.canvas.dataset.lines = span?.origin ? `${span.origin}` : "";
    this.canvas.dataset.tip = span
      ? `${span.label}\n${amountText(span.end - span.start, this.timeline.unit)} from ${amountText(span.start, "")}`
      : "";
  }

  draw() {
    const pen = this.canvas.getContext("2d");
    if (!pen) return;
    const width = this.canvas.clientWidth;
    this.scale = (width - this.margin - 8) / (this.to - this.from);
    this.canvas.width = width * devicePixelRatio;
    this.canvas.height = this.height * devicePixelRatio;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "12px system-ui, sans-serif";
    const style = getComputedStyle(this.canvas);
    const ink = (/** @type {string} */ name) => style.getPropertyValue(`--${name}`);
    pen.fillStyle = ink("text");
    this.timeline.tracks.forEach((track, index) => pen.fillText(track.name, 2, this.tops[index] + 13));
    pen.rect(this.margin, 0, width, this.height);
    pen.clip();
    this.drawAxis(pen, ink);
    this.drawBars(pen, ink, width);
    this.drawArrows(pen, ink);
    this.range.value = `${amountText(this.from, "")} to ${amountText(this.to, this.timeline.unit)}`;
  }

  /** @param {CanvasRenderingContext2D} pen @param {(name: string) => string} ink */
  drawAxis(pen, ink) {
    const least = 100 / this.scale;
    const decade = 10 ** Math.floor(Math.log10(least));
    const step = Math.max(1, decade * ([1, 2, 5].find((factor) => decade * factor >= least) ?? 10));
    for (let time = Math.ceil(this.from / step) * step; time <= this.to; time += step) {
      pen.fillStyle = ink("rule");
      pen.fillRect(this.xOf(time), 4, 1, this.height);
      pen.fillStyle = ink("faint");
      pen.fillText(amountText(time, ""), this.xOf(time) + 4, 14);
    }
  }

  /** @param {CanvasRenderingContext2D} pen @param {(name: string) => string} ink @param {number} width */
  drawBars(pen, ink, width) {
    const [colours, text] = [ACTIVITIES.map(ink), ink("text")];
    const anyLit = this.bars.some((bar) => litLines.has(bar.span.origin));
    for (const { span, top, height } of this.bars) {
      if (span.end < this.from || span.start > this.to) continue;
      const left = Math.max(this.xOf(span.start), this.margin);
      const length = Math.min(this.xOf(span.end), width) - left;
      const dimmed = (anyLit && !litLines.has(span.origin)) || (this.onlyCritical.checked && !span.critical);
      pen.globalAlpha = dimmed ? 0.25 : 1;
      pen.fillStyle = colours[span.activity];
      pen.fillRect(left, top, length > 4 ? length - 1 : Math.max(length, 0.1), height);
      pen.fillStyle = text;
      if (span.critical) pen.fillRect(left, top + height - 2, length, 2);
      pen.fillStyle = "#111";
      if (height > 14 && length > 40) pen.fillText(shortened(span.label, (length - 6) / 6.5), left + 3, top + 12.5);
    }
    pen.globalAlpha = 1;
  }

  /** @param {CanvasRenderingContext2D} pen @param {(name: string) => string} ink */
  drawArrows(pen, ink) {
    const arrows = this.timeline.arrows.filter((arrow) => arrow.received >= this.from && arrow.sent <= this.to);
    pen.strokeStyle = ink("text");
    pen.globalAlpha = Math.min(0.8, Math.max(0.1, 30 / arrows.length));
    pen.beginPath();
    for (const arrow of arrows) {
      const [x0, y0] = [this.xOf(arrow.sent), this.tops[arrow.from_track] + LANE_HEIGHT / 2];
      const [x1, y1] = [this.xOf(arrow.received), this.tops[arrow.to_track] + LANE_HEIGHT / 2];
      const angle = Math.atan2(y1 - y0, x1 - x0);
      for (const [length, turn] of [
        [Math.hypot(x1 - x0, y1 - y0), 0],
        [7, 0.45],
        [7, -0.45],
      ]) {
        pen.moveTo(x1, y1);
        pen.lineTo(x1 - length * Math.cos(angle + turn), y1 - length * Math.sin(angle + turn));
      }
    }
    pen.stroke();
  }
}
