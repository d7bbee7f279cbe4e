// Whatever has `data-lines` came from those source lines, and whatever has `data-tip` explains itself.

/** @type {Set<number>} */
let litLines = new Set();
const tip = html("div", { id: "tip", hidden: "" });

/** @param {number[]} lines */
function fromLines(lines) {
  const known = [...new Set(lines)].filter((line) => line > 0);
  return { "data-lines": known.length > 0 ? known.join(" ") : undefined };
}

/**
 * Brings the first lit line of each listing into sight, but for the one that is being pointed at.
 * @param {Element} pointed
 */
function revealLitLines(pointed) {
  for (const listing of document.querySelectorAll(".listing")) {
    const line = listing.querySelector(".lit");
    if (!(line instanceof HTMLElement) || listing.contains(pointed)) continue;
    const top = line.offsetTop - listing.scrollTop;
    if (top < 0 || top > listing.clientHeight - line.offsetHeight)
      listing.scrollTop = line.offsetTop - listing.clientHeight / 3;
  }
}

/** @param {number[]} lines @param {Element} pointed */
function light(lines, pointed) {
  if (lines.length === litLines.size && lines.every((line) => litLines.has(line))) return;
  litLines = new Set(lines);
  for (const element of document.querySelectorAll(".lit")) element.classList.remove("lit");
  for (const line of lines) {
    for (const element of document.querySelectorAll(`[data-lines~="${line}"]`)) element.classList.add("lit");
  }
  revealLitLines(pointed);
  document.dispatchEvent(new Event("lit"));
}

/** @param {MouseEvent} event */
function point(event) {
  if (!(event.target instanceof Element)) return;
  const lines = event.target.closest("[data-lines]")?.getAttribute("data-lines");
  light(lines ? lines.split(" ").map(Number) : [], event.target);
  tip.textContent = event.target.closest("[data-tip]")?.getAttribute("data-tip") ?? "";
  tip.hidden = tip.textContent === "";
  tip.style.left = `${Math.min(event.clientX + 14, innerWidth - tip.offsetWidth - 20)}px`;
  tip.style.top = `${Math.min(event.clientY + 18, innerHeight - tip.offsetHeight - 4)}px`;
}
