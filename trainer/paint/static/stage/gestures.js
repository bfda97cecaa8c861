// Mouse, pen and touch on the stage. One pointer works the tool; two fingers, the wheel and Space move the view.

import { distance } from "./viewport.js";

const PEN_ERASER = 32; // among an event's buttons

/**
 * `tool()` gives the tool in use, or null to pan. A tool may have down, drag, up, cancel and doubleClick,
 * which get a screen point. `onChange(point)` hears of every move, with null once the pointer has left.
 */
export function listenForGestures(node, viewport, tool, onChange) {
  const pointers = new Map();
  let working = null, spaceHeld = false, hasPen = false;

  const place = (event) => {
    const { left, top } = node.getBoundingClientRect();
    return [event.clientX - left, event.clientY - top];
  };
  const middle = (points) => [0, 1].map((axis) => points.reduce((sum, point) => sum + point[axis], 0) / points.length);

  node.addEventListener("pointerdown", (event) => {
    const isTouch = event.pointerType === "touch";
    hasPen ||= event.pointerType === "pen";
    if (isTouch && working?.isPen) return; // the hand that holds the pen
    if (!isTouch) pointers.clear();
    node.setPointerCapture(event.pointerId);
    pointers.set(event.pointerId, place(event));
    working?.tool.cancel?.(); // a second finger: the first was the start of a pinch
    const pans = pointers.size > 1 || event.button === 1 || spaceHeld || (isTouch && hasPen) || !tool();
    working = pans ? null : { tool: tool(), isPen: event.pointerType === "pen" };
    working?.tool.down?.(place(event), { erases: event.button === 2 || Boolean(event.buttons & PEN_ERASER), isTouch });
    onChange(place(event));
  });

  node.addEventListener("pointermove", (event) => {
    if (pointers.has(event.pointerId)) {
      const before = [...pointers.values()];
      pointers.set(event.pointerId, place(event));
      const after = [...pointers.values()];
      if (working) {
        const passed = event.getCoalescedEvents?.() ?? [];
        for (const each of passed.length ? passed : [event]) working.tool.drag?.(place(each));
      } else {
        const factor = after.length > 1 ? distance(...after) / Math.max(1, distance(...before)) : 1;
        viewport.move(middle(before), middle(after), factor);
      }
    }
    onChange(place(event));
  });

  for (const [type, action] of [["pointerup", "up"], ["pointercancel", "cancel"]]) {
    node.addEventListener(type, (event) => {
      if (!pointers.delete(event.pointerId)) return;
      working?.tool[action]?.(place(event));
      working = null;
      onChange(place(event));
    });
  }

  node.addEventListener("wheel", (event) => {
    event.preventDefault();
    const pixels = event.deltaY * (event.deltaMode ? 30 : 1); // a touchpad's pinch comes as a wheel with Ctrl
    viewport.move(place(event), place(event), Math.exp(-pixels * (event.ctrlKey ? 0.01 : 0.002)));
    onChange(place(event));
  }, { passive: false });

  node.addEventListener("dblclick", (event) => tool()?.doubleClick?.(place(event)));
  node.addEventListener("pointerleave", () => onChange(null));
  node.addEventListener("contextmenu", (event) => event.preventDefault());
  for (const type of ["keydown", "keyup"]) {
    addEventListener(type, (event) => {
      if (event.code !== "Space" || event.target.matches("input, select") || (type === "keydown" && !node.matches(":hover"))) return;
      if (spaceHeld || type === "keydown") event.preventDefault(); // or it would press the button that has the focus
      spaceHeld = type === "keydown";
      node.classList.toggle("grabbing", spaceHeld);
    });
  }
}
