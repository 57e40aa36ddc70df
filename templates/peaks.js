// Zoom and keys for the flame graphs and their timelines. Both are drawn without this.
function setUpFlame(flame) {
  const root = flame.querySelector(".box");
  const buttonOf = (box) => box?.firstElementChild;
  const parentOf = (box) => box.parentNode.closest(".box");
  const isShown = (box) => box?.offsetParent;

  function zoomTo(target) {
    for (const box of flame.querySelectorAll(".zoomed")) box.classList.remove("zoomed");
    for (let box = target; box; box = parentOf(box)) box.classList.add("zoomed");
  }

  // Only one box is a stop for the Tab key, so that a large graph can be skipped.
  function select(box) {
    for (const button of flame.querySelectorAll("button")) button.tabIndex = -1;
    buttonOf(box).tabIndex = 0;
  }

  function describe(event) {
    const button = event.target.closest("button");
    if (button) flame.querySelector("output").textContent = button.title;
  }

  flame.addEventListener("click", (event) => {
    if (event.target.closest("button")) zoomTo(event.target.closest(".box"));
  });
  flame.addEventListener("mouseover", describe);
  flame.addEventListener("focusin", (event) => {
    select(event.target.closest(".box"));
    describe(event);
  });
  flame.addEventListener("keydown", (event) => {
    const box = event.target.closest(".box");
    const moves = {
      ArrowLeft: box.previousElementSibling,
      ArrowRight: box.nextElementSibling,
      ArrowUp: parentOf(box),
      ArrowDown: [...box.querySelectorAll(":scope > .row > .box")].find(isShown),
      Escape: root,
    };
    if (!(event.key in moves)) return;
    event.preventDefault();
    if (event.key === "Escape") zoomTo(root);
    const next = moves[event.key];
    if (next?.matches(".box") && isShown(next)) buttonOf(next).focus();
  });
  select(root);
}

function setUpTimeline(timeline) {
  const plot = timeline.querySelector(".bars");
  const bars = [...plot.children];
  const heights = bars.map((bar) => parseFloat(bar.style.height));
  let current = heights.indexOf(Math.max(...heights));

  function moveTo(index) {
    bars[current].classList.remove("current");
    current = Math.min(Math.max(index, 0), bars.length - 1);
    bars[current].classList.add("current");
    timeline.querySelector("output").textContent = bars[current].title;
  }

  plot.tabIndex = 0;
  plot.addEventListener("focus", () => moveTo(current));
  plot.addEventListener("keydown", (event) => {
    const moves = { ArrowLeft: current - 1, ArrowRight: current + 1, Home: 0, End: bars.length };
    if (!(event.key in moves)) return;
    event.preventDefault();
    moveTo(moves[event.key]);
  });
}

document.querySelectorAll(".flame").forEach(setUpFlame);
document.querySelectorAll(".timeline").forEach(setUpTimeline);
