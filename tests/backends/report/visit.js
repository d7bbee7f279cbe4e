// Uses a report's page as a reader would, and writes what it saw into the element #seen, a `name: value` a line.

/** @type {string[]} */
const seen = [];
addEventListener("error", (event) => seen.push(`error: ${event.message}`));

/**
 * Sends an event to whatever is drawn at that place of the element.
 * @param {Element} element @param {string} type @param {number} across @param {number} down
 */
function act(element, type, across, down) {
  element.scrollIntoView({ block: "center" });
  const box = element.getBoundingClientRect();
  const [clientX, clientY] = [box.left + box.width * across, box.top + Math.min(down, box.height / 2)];
  document
    .elementFromPoint(clientX, clientY)
    ?.dispatchEvent(new WheelEvent(type, { clientX, clientY, deltaY: -400, bubbles: true }));
}

/** @param {string} selector */
function all(selector) {
  return [...document.querySelectorAll(selector)];
}

function visit() {
  seen.push(`sections: ${all("section").map((section) => section.id)}`);
  seen.push(
    `source: ${all("#source .listing > div")
      .map((line) => line.textContent)
      .join("|")}`,
  );
  for (const section of all("section")) {
    const made = section.querySelector("[data-lines]:not(.route)");
    if (!made) continue;
    act(made, "mousemove", 0.5, 8);
    const line = document.querySelector("#source .lit");
    if (!line) continue;
    act(all("h1")[0], "mousemove", 0.5, 8);
    const wasCleared = !made.classList.contains("lit");
    act(line, "mousemove", 0.5, 8);
    if (wasCleared && made.classList.contains("lit")) seen.push(`linked: ${section.id}`);
  }
  for (const canvas of all("canvas")) {
    act(canvas, "mousemove", 0.5, 32);
    seen.push(`tip: ${document.getElementById("tip")?.textContent?.split("\n")[0]}`);
    const whole = all("output")[0].textContent;
    act(canvas, "wheel", 0.5, 32);
    seen.push(`zoomed: ${all("output")[0].textContent !== whole}`);
    act(canvas, "dblclick", 0.5, 32);
    seen.push(`restored: ${all("output")[0].textContent === whole}`);
  }
  for (const button of all("button")) button.dispatchEvent(new Event("click"));
  seen.push(
    `undrawable: ${/NaN|Infinity|undefined/.test(
      all("svg")
        .map((picture) => picture.outerHTML)
        .join(),
    )}`,
  );
}

addEventListener("load", () => {
  try {
    visit();
  } finally {
    document.body.replaceChildren(
      Object.assign(document.createElement("pre"), { id: "seen", textContent: `${seen.join("\n")}\n` }),
    );
  }
});
