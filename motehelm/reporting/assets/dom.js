// Data decoding and element creation, shared by all scripts. page.py concatenates them into one module.

const TYPED_ARRAYS = {
  uint8: Uint8Array,
  uint16: Uint16Array,
  uint32: Uint32Array,
  int32: Int32Array,
  float32: Float32Array,
  float64: Float64Array,
};

// Replaces each array that _encode_array in page.py encoded with a typed array, recursively.
async function decodeArrays(value) {
  if (value?.deflated !== undefined) {
    const binary = atob(value.deflated);
    const bytes = new Uint8Array(binary.length).map((_, index) => binary.charCodeAt(index));
    const stream = new Blob([bytes]).stream().pipeThrough(new DecompressionStream("deflate"));
    return new TYPED_ARRAYS[value.dtype](await new Response(stream).arrayBuffer());
  }
  if (value && typeof value === "object") {
    for (const key of Object.keys(value)) value[key] = await decodeArrays(value[key]);
  }
  return value;
}

function createElement(tag, properties, ...children) {
  const element = Object.assign(document.createElement(tag), properties);
  element.append(...children);
  return element;
}

// Calls `callback` whenever the width of `element` changes, but not for its initial width.
function observeWidth(element, callback) {
  let width = element.clientWidth;
  new ResizeObserver(() => {
    if (element.clientWidth === width) return;
    width = element.clientWidth;
    requestAnimationFrame(callback);
  }).observe(element);
}

function clamp(value, minimum, maximum) {
  return Math.min(maximum, Math.max(minimum, value));
}
