// Turns a mouse, a wheel and fingers on a plot into moves of the view.

import { move } from "../state/navigation.js";

const CLICK_REACH = 5; // pixels that a click may wander
const PAUSE_REACH = 20; // so that a drag across does not pause the waterfall by the way
const LEAST_PINCH = 40; // fingers nearer than this on an axis say nothing about its scale
const WHEEL_NOTCH = 100;
const WHEEL_ZOOM = 1.25;

const middle = (points, axis) => points.reduce((sum, point) => sum + point[axis], 0) / points.length;
const spread = (points, axis) => Math.abs(points[0][axis] - points.at(-1)[axis]);

/** What takes the points `before` to the points `after`, on one axis of the plot. */
function step(before, after, axis, from, size) {
  const [was, now] = [before, after].map((points) => spread(points, axis));
  const factor = Math.min(was, now) > LEAST_PINCH ? now / was : 1;
  return { factor, about: (middle(before, axis) - from) / size, shift: (middle(before, axis) - middle(after, axis)) / size / factor };
}

/**
 * `plotNow()` gives the canvas's plot, which has time down it if `timed`. `point(place)` is told where the pointer is,
 * or null. `press(place, event)` returns `{ click }` or `{ drag }`: what to do if the pointer is released there, or
 * what to do, in place of panning, as it moves.
 */
export function listenToGestures(canvas, { plotNow, timed, point, press = () => ({}) }) {
  const pointers = new Map();
  let gesture = {};

  // From the window's coordinates: browsers disagree on the units of movementX, and some leave it out.
  function placeOf({ clientX, clientY }) {
    const { left, top } = canvas.getBoundingClientRect();
    return { x: clientX - left, y: clientY - top };
  }

  canvas.onpointerdown = (event) => {
    if (event.button) return;
    const place = placeOf(event);
    pointers.set(event.pointerId, place);
    canvas.setPointerCapture(event.pointerId);
    gesture = pointers.size === 1 ? { ...press(place, event), from: place }
      : { moved: true, from: { y: middle([...pointers.values()], "y") }, vertical: spread([...pointers.values()], "y") > LEAST_PINCH };
    point(place);
  };
  canvas.onpointermove = (event) => {
    const place = placeOf(event);
    point(place);
    if (!pointers.has(event.pointerId)) return;
    gesture.moved ||= Math.hypot(place.x - gesture.from.x, place.y - gesture.from.y) > CLICK_REACH;
    if (!gesture.moved) return;
    if (gesture.drag) return gesture.drag(place);
    const [before, { x, width, height }] = [[...pointers.values()], plotNow()];
    const after = [...pointers.set(event.pointerId, place).values()];
    const scrolls = event.pointerType === "touch" && after.length === 1;
    gesture.vertical ||= !scrolls && Math.abs(middle(after, "y") - gesture.from.y) > PAUSE_REACH;
    const down = timed && gesture.vertical && step(before, after, "y", 0, height);
    move({ across: step(before, after, "x", x, width), down });
  };
  canvas.onpointerup = canvas.onpointercancel = (event) => pointers.delete(event.pointerId);
  canvas.onclick = () => gesture.moved || gesture.click?.();
  canvas.onpointerleave = (event) => event.pointerType === "mouse" && point(null);
  canvas.addEventListener("wheel", (event) => {
    event.preventDefault();
    const [place, { x, width, height }, delta] = [placeOf(event), plotNow(), event.deltaY || event.deltaX];
    const notches = event.deltaMode ? Math.sign(delta) : Math.max(Math.min(delta / WHEEL_NOTCH, 3), -3);
    const factor = WHEEL_ZOOM ** -notches;
    move(event.shiftKey && timed ? { down: { factor, about: place.y / height } } : { across: { factor, about: (place.x - x) / width } });
  }, { passive: false });
}
