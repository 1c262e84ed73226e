// Steps through the slices of each viewer. A viewer holds its slices as JSON: for each, a picture for each
// channel and a path for each outline.
"use strict";

let activeViewer = null; // the one that the keys go to

function startViewer(viewer) {
  const slices = JSON.parse(viewer.querySelector("script").textContent);
  const slider = viewer.querySelector("[type=range]");
  const outlines = viewer.querySelector("[type=checkbox]");

  function show() {
    const slice = slices[slider.valueAsNumber];
    viewer.querySelectorAll("svg g").forEach((panel, channel) => {
      panel.querySelector("image").setAttribute("href", slice.images[channel]);
      panel.querySelectorAll("path").forEach((path, i) => path.setAttribute("d", slice.paths[i]));
    });
    viewer.querySelector("output").textContent = slice.number;
    viewer.classList.toggle("bare", !outlines.checked);
  }

  // Returns whether there was a slice to go to.
  function step(count) {
    const before = slider.valueAsNumber;
    slider.valueAsNumber = before + count;
    show();
    return slider.valueAsNumber !== before;
  }

  // Returns whether the key meant anything. Up and down scroll the page unless the viewer has the focus.
  function press(key) {
    const steps = { ArrowRight: 1, ArrowLeft: -1 };
    if (viewer.contains(document.activeElement)) {
      Object.assign(steps, { ArrowUp: 1, ArrowDown: -1, PageUp: 5, PageDown: -5 });
      Object.assign(steps, { Home: -slices.length, End: slices.length });
    }
    if (key.toLowerCase() === "o") outlines.click();
    else if (key in steps) step(steps[key]);
    else return false;
    return true;
  }

  // A mouse sends one large movement for each notch, and a touchpad many small ones.
  let rolled = 0;
  function roll(event) {
    if (event.ctrlKey) return;
    rolled += event.deltaMode === WheelEvent.DOM_DELTA_PIXEL ? event.deltaY : 40 * event.deltaY;
    if (Math.abs(rolled) >= 30) {
      const hasMoved = step(-Math.sign(rolled));
      rolled = 0;
      if (!hasMoved) return; // past the last slice the page scrolls on
    }
    event.preventDefault();
  }

  viewer.addEventListener("input", show);
  viewer.querySelector(".slices").addEventListener("wheel", roll, { passive: false });
  for (const kind of ["pointerenter", "focusin"]) viewer.addEventListener(kind, () => (activeViewer = { press }));
  activeViewer ??= { press };
}

document.querySelectorAll(".viewer").forEach(startViewer);
document.addEventListener("keydown", (event) => {
  if (event.ctrlKey || event.metaKey || event.altKey) return;
  if (activeViewer?.press(event.key)) event.preventDefault();
});
