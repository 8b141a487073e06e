// World coordinates, interpolated between the samples that html/world.py took.

import { clamp, placesIn, product } from "./spans.js";

/** "x 500012.5 m, y 4100020 m", for a place that may lie between elements. */
export function worldText({ names, units, ends, nodes, exact, decimals, wraps }, place) {
  const steps = place.map((at, axis) => {
    const [[first, last], count] = [ends[axis], nodes.shape[axis + 1]];
    const position = ((at - first) / (last - first)) * (count - 1);
    const node = clamp(Math.floor(position), 0, count - 2);
    return { node, share: position - node };
  });
  const corners = placesIn(steps.map(({ node }) => [node, node + 2]));
  const weight = (corner) =>
    product(steps.map(({ node, share }, axis) => (corner[axis] > node ? share : 1 - share)));
  const parts = names.map((name, which) => {
    const value = corners.reduce((sum, at) => sum + weight(at) * nodes.at([which, ...at]), 0);
    const rounded = Number((wraps[which] ? value % 360 : value).toFixed(decimals[which]));
    return `${name} ${exact ? "" : "≈ "}${rounded} ${units[which]}`.trim();
  });
  return parts.join(", ");
}
