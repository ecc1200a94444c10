const SVG = "http://www.w3.org/2000/svg";
const RING = "M8 2a6 6 0 1 0 0 12A6 6 0 0 0 8 2";
const LENS = "M7 2.5a4.5 4.5 0 1 0 0 9 4.5 4.5 0 0 0 0-9M10.4 10.4 14 14";

const PATHS = {
  window: "M8 5a3 3 0 1 0 0 6 3 3 0 0 0 0-6M8 1v1.5M8 13.5V15M1 8h1.5M13.5 8H15M3 3l1 1M12 12l1 1M3 13l1-1M12 4l1-1",
  pan: "M8 1.5v13M1.5 8h13M6 3.5l2-2 2 2M6 12.5l2 2 2-2M3.5 6l-2 2 2 2M12.5 6l2 2-2 2",
  zoomIn: `${LENS}M5 7h4M7 5v4`,
  zoomOut: `${LENS}M5 7h4`,
  invert: `${RING}v12M9.2 2.5v11M10.4 3v10M11.6 3.5v9M12.8 5v6`,
  reset: "M2.5 8a5.5 5.5 0 1 0 1.8-4.1L2.5 5.5M2.5 2v3.5H6",
  ruler: "M1.5 11 11 1.5 14.5 5 5 14.5zM4 8.5 5.5 10M6.3 6.2l1.5 1.5M8.6 3.9l1.5 1.5",
  box: "M2.5 3.5h11v9h-11z",
  chest: "M8 1.5V7M8 7 6.5 8.3M8 7l1.5 1.3M6.3 4.5C3.5 4.5 1.8 9.5 1.8 13.5l4.5-1.5zM9.7 4.5c2.8 0 4.5 5 4.5 9l-4.5-1.5z",
  heat: "M8 1.8C8.5 5 12.5 6 12.5 10a4.5 4.5 0 0 1-9 0c0-1.5.7-2.5 1.5-3.3.3 1 .8 1.5 1.3 1.6C6 6 6.3 3.5 8 1.8",
  accept: "M3 8.5 6.5 12 13 4.5",
  eye: "M1.5 8S4 3.5 8 3.5 14.5 8 14.5 8 12 12.5 8 12.5 1.5 8 1.5 8M8 6a2 2 0 1 0 0 4 2 2 0 0 0 0-4",
  keys: `${RING}M6.2 6.5a1.8 1.8 0 1 1 2.6 1.6C8.3 8.4 8 8.7 8 9.2M8 11.3v.1`,
  notice: `${RING}M8 7.5V11M8 5v.1`,
  upload: "M8 10.5V2M4.8 5 8 1.8 11.2 5M2 10v3.5h12V10",
  close: "M4 4l8 8M12 4l-8 8",
  blocked: `${RING}M3.8 3.8l8.4 8.4`,
};

export function icon(name) {
  const picture = document.createElementNS(SVG, "svg");
  picture.setAttribute("viewBox", "0 0 16 16");
  picture.setAttribute("class", "icon");
  picture.setAttribute("aria-hidden", "true");
  picture.appendChild(document.createElementNS(SVG, "path")).setAttribute("d", PATHS[name]);
  return picture;
}
