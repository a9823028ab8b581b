// Drawing the charts. Vega shows the tooltip of the point nearest to a pointer that moves, so a tap
// and the arrow keys are passed on to it as such a move.
"use strict";

const ERRORS_ONLY = 1;
const STEPS = { ArrowRight: 1, ArrowLeft: -1, ArrowUp: 10, ArrowDown: -10 };

function pointAt(target, { x, y }, type = "pointermove") {
  target.dispatchEvent(new PointerEvent(type, { bubbles: true, clientX: x, clientY: y }));
}

function followKeys(figure) {
  // The cells around a line's points, or the squares of a matrix.
  const targets = figure.querySelectorAll('[class*="_voronoi"] path, .mark-rect.role-mark path');
  const points = figure.querySelectorAll('.mark-symbol.role-mark:has(+ [class*="_voronoi"]) path');
  let at = -1;
  figure.addEventListener("keydown", (event) => {
    if (!(event.key in STEPS && targets.length)) return;
    event.preventDefault();
    at = Math.min(Math.max(at + STEPS[event.key], 0), targets.length - 1);
    pointAt(targets[at], (points[at] ?? targets[at]).getBoundingClientRect());
    document.querySelector("#vg-tooltip-element")?.setAttribute("role", "status");
  });
  figure.addEventListener("blur", () => at >= 0 && pointAt(targets[at], {}, "pointerout"));
}

async function draw(figure) {
  const bytes = Uint8Array.from(atob(figure.dataset.chart), (each) => each.charCodeAt(0));
  const text = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("gzip"));
  const spec = { ...(await new Response(text).json()), background: null };
  // With `ast`, Vega interprets its expressions, since the page allows no eval.
  const options = { renderer: "svg", actions: false, ast: true, logLevel: ERRORS_ONLY };
  await vegaEmbed(figure.lastElementChild, spec, options);
  figure.addEventListener("click", (event) => pointAt(event.target, event));
  followKeys(figure);
  delete figure.dataset.chart;
}

document.querySelectorAll("figure").forEach(draw);
