"use strict";
const INK = "#1d2733", MUTED = "#5d6b7a", PALE = "#c5ced8", BLUE = "#0072b2", RED = "#d55e00";
const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
const clamp = (number, low, high) => Math.min(Math.max(number, low), high);

function unpack(text) {
  const bytes = new DataView(Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0)).buffer);
  return Array.from({ length: bytes.byteLength / 2 }, (_, at) => bytes.getUint16(2 * at, true) / 65535);
}

// The mass of each cell as [x][y], and of each variable's own cells.
function distribution(view) {
  const flat = unpack(view.cells).map((root) => root * root), total = sum(flat);
  const height = view.axes[1].values.length;
  const cells = view.axes[0].values.map((_, i) => flat.slice(i * height, (i + 1) * height).map((m) => m / total));
  return { cells, margins: [cells.map(sum), cells[0].map((_, j) => sum(cells.map((column) => column[j])))] };
}

// A cleared canvas with a box for plotting, whose positions run from 0 to 1.
function panel(canvas, across, room) {
  const width = canvas.clientWidth, height = canvas.clientHeight, pen = canvas.getContext("2d");
  canvas.width = width * devicePixelRatio;
  canvas.height = height * devicePixelRatio;
  pen.scale(devicePixelRatio, devicePixelRatio);
  pen.font = "11px system-ui, sans-serif";
  const slant = across.named && sum(across.labels.map((label) => 7 * label.length)) > 0.6 * width ? 54 : 0;
  const left = room.left, right = width - room.right, top = room.top, bottom = height - 36 - slant;
  return { pen, slant, left, right, top, bottom, x: (u) => left + u * (right - left), y: (v) => bottom - v * (bottom - top) };
}

function labelRoom(axis) {
  return 28 + 6.2 * Math.max(1, ...axis.labels.map((label) => label.length));
}

function drawAxis(box, axis, name, upright) {
  const { pen } = box;
  pen.strokeStyle = pen.fillStyle = MUTED;
  pen.lineWidth = 1;
  stroke(box, upright ? [[0, 0], [0, 1]] : [[0, 0], [1, 0]]);
  pen.textAlign = upright ? "right" : "center";
  pen.textBaseline = upright ? "middle" : "top";
  let free = -Infinity;
  axis.ticks.forEach((tick, at) => {
    const place = upright ? -box.y(tick) : box.x(tick);
    const slanted = box.slant && !upright;
    const half = upright || slanted ? 5.5 : pen.measureText(axis.labels[at]).width / 2 + 3;
    if (place - half < free) return;
    free = place + half;
    pen.fillRect(...(upright ? [box.left - 3, -place, 3, 1] : [place, box.bottom, 1, 3]));
    pen.save();
    pen.translate(...(upright ? [box.left - 5, -place] : [place - 4 * slanted, box.bottom + 6]));
    if (slanted) {
      pen.rotate(-1);
      pen.textAlign = "right";
    }
    pen.fillText(axis.labels[at], 0, 0, slanted ? 76 : undefined);
    pen.restore();
  });
  pen.save();
  pen.font = "12px system-ui, sans-serif";
  [pen.fillStyle, pen.textAlign, pen.textBaseline] = [INK, "center", "middle"];
  pen.translate(...(upright ? [8, box.y(0.5)] : [box.x(0.5), box.bottom + box.slant + 27]));
  pen.rotate(upright ? -Math.PI / 2 : 0);
  const shown = name.length > 40 ? name.slice(0, 39) + "…" : name;
  const length = upright ? box.bottom - box.top : box.right - box.left;
  pen.fillText(shown + (axis.scale === "linear" ? "" : " (log scale)"), 0, 0, length);
  pen.restore();
}

function trace(box, points) {
  box.pen.beginPath();
  points.forEach(([u, v]) => box.pen.lineTo(box.x(u), box.y(v)));
}

function stroke(box, points) {
  trace(box, points);
  box.pen.stroke();
}

function clipped(box, draw) {
  box.pen.save();
  trace(box, [[0, 0], [1, 0], [1, 1], [0, 1]]);
  box.pen.clip();
  draw();
  box.pen.restore();
}

function blend(stops, share) {
  const place = clamp(share, 0, 1) * (stops.length - 1), at = Math.min(Math.floor(place), stops.length - 2);
  return stops[at].map((low, channel) => Math.round(low + (place - at) * (stops[at + 1][channel] - low)));
}

function heatMap(box, view, colourOf) {
  const [xs, ys] = view.axes.map((axis) => axis.edges), width = xs.length - 1, height = ys.length - 1;
  const image = new ImageData(width, height);
  for (let i = 0; i < width; i++) {
    for (let j = 0; j < height; j++) {
      const colour = colourOf(i, j), left = box.x(xs[i]), top = box.y(ys[j + 1]);
      image.data.set([...colour, 255], 4 * ((height - 1 - j) * width + i));
      box.pen.fillStyle = `rgb(${colour})`;
      if (!view.smooth) box.pen.fillRect(left, top, box.x(xs[i + 1]) - left - 0.5, box.y(ys[j]) - top - 0.5);
    }
  }
  if (!view.smooth) return;
  const small = Object.assign(document.createElement("canvas"), { width, height });
  small.getContext("2d").putImageData(image, 0, 0);
  box.pen.imageSmoothingQuality = "high";
  box.pen.drawImage(small, box.left, box.top, box.right - box.left, box.bottom - box.top);
}

// One variable's distribution as [position, height] points: a curve of densities, or steps of shares.
function profile(view, axis, masses) {
  const total = sum(masses) || 1, edges = axis.edges.map((edge) => clamp(edge, 0, 1));
  const points = masses.flatMap((mass, at) =>
    (view.smooth ? [(edges[at] + edges[at + 1]) / 2] : [edges[at], edges[at + 1]]).map((u) => [u, mass / total]));
  return [[points[0][0], 0], ...points, [points.at(-1)[0], 0]];
}

const tallest = (points) => Math.max(...points.map(([, height]) => height));

function drawJoint(canvas, view, joint, names, slice, withEllipses) {
  const side = 0.11 * canvas.clientWidth;
  const box = panel(canvas, view.axes[0], { left: labelRoom(view.axes[1]), right: side + 6, top: side + 6 }), { pen } = box;
  const most = Math.max(...joint.cells.flat()), power = view.smooth ? 0.6 : 0.3;
  const blues = [[255, 255, 255], [198, 219, 239], [107, 174, 214], [33, 113, 181], [8, 48, 107]];
  clipped(box, () => {
    heatMap(box, view, (i, j) => blend(blues, (joint.cells[i][j] / most) ** power));
    pen.fillStyle = "rgb(20 30 40 / 55%)";
    const dots = unpack(view.dots);
    for (let at = 0; at < dots.length; at += 2) {
      pen.beginPath();
      pen.arc(box.x(dots[at]), box.y(dots[at + 1]), dots.length > 300 ? 1.1 : 2, 0, 7);
      pen.fill();
    }
    [pen.strokeStyle, pen.lineWidth] = [RED, 1.5];
    if (withEllipses) view.ellipses.forEach((ring) => stroke(box, ring));
    const middle = (view.axes[0].edges[slice] + view.axes[0].edges[slice + 1]) / 2;
    [pen.strokeStyle, pen.lineWidth] = [INK, 1];
    pen.setLineDash([4, 3]);
    stroke(box, [[middle, 0], [middle, 1]]);
  });
  pen.fillStyle = PALE;
  view.axes.forEach((axis, at) => {
    const points = profile(view, axis, joint.margins[at]), top = tallest(points);
    const length = at ? box.right - box.left : box.bottom - box.top;
    const outside = (height) => 1 + (4 + (side * height) / top) / length;
    trace(box, points.map(([u, height]) => (at ? [outside(height), u] : [u, outside(height)])));
    pen.fill();
  });
  view.axes.forEach((axis, at) => drawAxis(box, axis, names[at], at === 1));
}

// Returns the ratio that full colour stands for.
function drawRatio(canvas, view, joint, names) {
  const box = panel(canvas, view.axes[0], { left: labelRoom(view.axes[1]), right: 8, top: 6 });
  const product = (i, j) => joint.margins[0][i] * joint.margins[1][j], most = Math.max(...joint.cells.flat());
  const ratio = (i, j) => Math.log((joint.cells[i][j] + 1e-12) / (product(i, j) + 1e-12));
  const divergence = sum(joint.cells.flatMap((column, i) => column.map((mass, j) => mass * ratio(i, j))));
  const reach = divergence > 0.25 ? 8 : divergence > 0.04 ? 4 : 2;
  const colours = [[33, 102, 172], [146, 197, 222], [255, 255, 255], [244, 165, 130], [178, 24, 43]];
  clipped(box, () => heatMap(box, view, (i, j) => {
    // Colour fades where both counts are too small to compare.
    const larger = Math.max(joint.cells[i][j], product(i, j));
    const trust = clamp(view.smooth ? larger / (0.04 * most) : (larger * view.rows - 1) / 5, 0, 1);
    return blend(colours, 0.5 + 0.5 * trust * clamp(ratio(i, j) / Math.log(reach), -1, 1));
  }));
  view.axes.forEach((axis, at) => drawAxis(box, axis, names[at], at === 1));
  return reach;
}

function drawSlice(canvas, view, joint, names, slice) {
  const box = panel(canvas, view.axes[1], { left: 12, right: 12, top: 6 }), { pen } = box, axis = view.axes[1];
  const whole = profile(view, axis, joint.margins[1]), part = profile(view, axis, joint.cells[slice]);
  const top = Math.max(tallest(whole), tallest(part)), scaled = (points) => points.map(([u, h]) => [u, h / top]);
  pen.fillStyle = PALE;
  trace(box, scaled(whole));
  pen.fill();
  [pen.strokeStyle, pen.lineWidth] = [BLUE, 2];
  stroke(box, scaled(part));
  drawAxis(box, axis, names[1], false);
}
