// The one tooltip of the page. Its content is always plain text.

const tooltipElement = createElement("div", { className: "tooltip", role: "status", hidden: true });
const tooltipMarker = createElement("div", { className: "tooltip-marker", hidden: true });
document.body.append(tooltipElement, tooltipMarker);

// Marks the point (x, y) of the viewport, and shows `text` beside it.
function showTooltip(text, x, y) {
  const GAP_PX = 12;
  Object.assign(tooltipElement, { textContent: text, hidden: false });
  tooltipElement.style.left = 0; // so that its width is measured without wrapping at the right edge
  const { width, height } = tooltipElement.getBoundingClientRect();
  const left = Math.max(4, Math.min(x - width / 2, document.documentElement.clientWidth - width - 4));
  const top = y - height - GAP_PX < 0 ? y + GAP_PX : y - height - GAP_PX;
  Object.assign(tooltipElement.style, { left: `${left + scrollX}px`, top: `${top + scrollY}px` });
  Object.assign(tooltipMarker.style, { left: `${x + scrollX}px`, top: `${y + scrollY}px` });
  tooltipMarker.hidden = false;
}

function hideTooltip() {
  tooltipElement.hidden = tooltipMarker.hidden = true;
}

// A touch has no hover, so its tooltip stays until the next touch or until `element` loses the focus.
function hideTooltipOnLeave(element) {
  element.onpointerleave = (event) => event.pointerType === "touch" || hideTooltip();
  element.onblur = hideTooltip;
}

addEventListener("keydown", (event) => event.key === "Escape" && hideTooltip());
addEventListener("resize", hideTooltip);
