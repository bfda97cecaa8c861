// Marks that several tools draw on the stage. Points are on the screen.

export function trace(context, points, isClosed = false) {
  context.beginPath();
  for (const point of [points[0], ...points]) context.lineTo(...point); // twice, so that a lone point is a dot
  if (isClosed) context.closePath();
}

/** Stroke the current path so that it shows on any picture. */
export function outline(context, colour = "#fff", width = 1.5) {
  Object.assign(context, { strokeStyle: "#000a", lineWidth: width + 2 });
  context.stroke();
  Object.assign(context, { strokeStyle: colour, lineWidth: width });
  context.stroke();
}

export function handle(context, [x, y], radius = 5, colour = "#fff") {
  context.beginPath();
  context.arc(x, y, radius, 0, 2 * Math.PI);
  context.fillStyle = colour;
  context.fill();
  outline(context, colour, 0.5);
}

export function tag(context, text, [x, y]) {
  context.font = "600 12px system-ui, sans-serif";
  const width = context.measureText(text).width + 12;
  context.fillStyle = "#000b";
  context.beginPath();
  context.roundRect(x - width / 2, y - 10, width, 20, 5);
  context.fill();
  Object.assign(context, { fillStyle: "#fff", textAlign: "center", textBaseline: "middle" });
  context.fillText(text, x, y + 1);
}

/** A pattern of black and white diagonals, which no class's colour can be mistaken for. */
export function hatching(context) {
  const tile = new OffscreenCanvas(8, 8).getContext("2d");
  for (let x = 0; x < 8; x++) {
    for (const [shift, colour] of [[0, "#fff"], [1, "#fff8"], [2, "#000c"]]) {
      tile.fillStyle = colour;
      tile.fillRect(x, (15 - x + shift) % 8, 1, 1);
    }
  }
  return context.createPattern(tile.canvas, "repeat");
}
