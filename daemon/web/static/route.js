// The page's address: no fragment for the grid, and #camera=NAME for one camera.

export function chosenCamera() {
  return new URLSearchParams(location.hash.slice(1)).get("camera");
}

export function cameraLink(name) {
  return `#${new URLSearchParams({ camera: name })}`;
}
