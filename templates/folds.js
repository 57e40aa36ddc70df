// Opens the folded parts where a reader needs them open: at the end of a link, and on paper.
function openTarget() {
  document.getElementById(location.hash.slice(1))?.setAttribute("open", "");
}
addEventListener("hashchange", openTarget);
openTarget();
addEventListener("beforeprint", () => {
  for (const fold of document.querySelectorAll("details")) fold.open = true;
});
