const byId = (id) => document.getElementById(id);
const data = JSON.parse(byId("data").textContent);
const viewCount = data.eyes.length;
const ink = (name) => getComputedStyle(document.documentElement).getPropertyValue(`--${name}`).trim();
const isShown = (layer) => Boolean(byId(`show-${layer}`)?.checked);
const currentView = () => Number(byId("step").value);

/** The inverse of scene.py's `_packed`: rows of `columns` whole numbers, end to end. */
async function unpack(text, columns) {
  const deflated = new Blob([Uint8Array.from(atob(text), (letter) => letter.charCodeAt(0))]);
  const inflated = deflated.stream().pipeThrough(new DecompressionStream("deflate"));
  const bytes = new Uint8Array(await new Response(inflated).arrayBuffer());
  const count = bytes.length / 4, rows = count / columns, values = new Int32Array(count);
  for (let column = 0, i = 0; column < columns; column++) {
    for (let row = 0, value = 0; row < rows; row++, i++) {
      const folded = bytes[i] | bytes[count + i] << 8 | bytes[2 * count + i] << 16 | bytes[3 * count + i] << 24;
      values[row * columns + column] = value += (folded >>> 1) ^ -(folded & 1);
    }
  }
  return values;
}

async function attribute(text, columns, steps) {
  return new THREE.BufferAttribute(Float32Array.from(await unpack(text, columns), (v) => v / steps), columns);
}

/** Its faces are in the order first seen, and `facesBefore[view]` counts those of earlier views. */
async function geometryOf(mesh) {
  const [faces, firstView] = await Promise.all([unpack(mesh.faces, 3), unpack(mesh.firstView, 1)]);
  const facesBefore = new Array(viewCount + 2).fill(0);
  for (const view of firstView) facesBefore[view + 1]++;
  for (let view = 1; view < facesBefore.length; view++) facesBefore[view] += facesBefore[view - 1];
  const next = [...facesBefore], sorted = new Uint32Array(faces.length);
  firstView.forEach((view, face) => sorted.set(faces.subarray(3 * face, 3 * face + 3), 3 * next[view]++));
  const geometry = new THREE.BufferGeometry().setIndex(new THREE.BufferAttribute(sorted, 1));
  geometry.setAttribute("position", await attribute(mesh.positions, 3, data.steps));
  if (mesh.uv) geometry.setAttribute("uv", await attribute(mesh.uv, 2, mesh.uvSteps));
  if (mesh.colors) geometry.setAttribute("color", await attribute(mesh.colors, 3, 255));
  return Object.assign(geometry, { facesBefore });
}

function material(look) {
  return new THREE.MeshPhongMaterial({ flatShading: true, specular: 0, ...look });
}

/** Drawn a little further off, so that it cannot show through the other side of a thin leaf.
 *  Stripes tell it from an object that is of the same colour. */
function setBack(look, striped = false) {
  const further = "gl_Position = projectionMatrix * vec4(mvPosition.xyz + 0.005 * normalize(mvPosition.xyz), 1.0);";
  const stripes = "if (mod(gl_FragCoord.x + gl_FragCoord.y, 12.0) < 3.0) gl_FragColor.rgb += 0.45;";
  const onBeforeCompile = (shader) => {
    shader.vertexShader = shader.vertexShader.replace("#include <project_vertex>", `$& \n${further}`);
    if (striped) shader.fragmentShader = shader.fragmentShader.replace("#include <dithering_fragment>", stripes);
  };
  return Object.assign(material(look), { onBeforeCompile, customProgramCacheKey: () => `${striped}` });
}

function dots(size, look) {
  return new THREE.Points(new THREE.BufferGeometry(), new THREE.PointsMaterial({ size, sizeAttenuation: false, ...look }));
}

function setRows(object, name, rows) {
  object.geometry.dispose();
  object.geometry.setAttribute(name, new THREE.Float32BufferAttribute(rows.flat(), 3));
  object.frustumCulled = false;
}

/** The ends of the eight edges of a camera's pyramid. */
function frustum(view) {
  const eye = data.eyes[view];
  const corners = [[-1, -1], [1, -1], [1, 1], [-1, 1]].map(([right, down]) =>
    data.rotations[view].map(([x, y, z], axis) => eye[axis] + 0.055 * right * x + 0.04 * down * y + 0.085 * z));
  return corners.flatMap((corner, i) => [eye, corner, corner, corners[(i + 1) % 4]]);
}

/** From the side that the cameras were on, or else from beside the first. */
function startingAngles() {
  const sum = (axis) => data.eyes.reduce((total, eye) => total + eye[axis] / Math.hypot(...eye), 0);
  const [x, y] = Math.hypot(sum(0), sum(1)) > 0.4 * viewCount ? [sum(0), sum(1)] : data.eyes[0];
  return { azimuth: Math.atan2(y, x) + 0.3, elevation: 0.45 };
}

const photo = data.measured.photo && await new THREE.TextureLoader().loadAsync(data.measured.photo);
if (photo) Object.assign(photo, { flipY: false, generateMipmaps: false, minFilter: THREE.LinearFilter });
const hasColor = Boolean(photo || data.measured.colors);
const looks = {
  solid: material(hasColor ? { map: photo ?? null, vertexColors: !photo } : { color: "#b9b4aa" }),
  seeThrough: material({ color: "#f4f6f8", transparent: true, opacity: 0.35 }),
  added: material({ color: ink("added") }),
  inside: setBack({ color: "#4a525c", side: THREE.BackSide }),
};
const measured = await geometryOf(data.measured);
const parts = {
  model: new THREE.Mesh(measured, []),
  guessed: new THREE.Mesh(await geometryOf(data.guessed), setBack({ color: ink("guessed"), side: THREE.DoubleSide }, true)),
  missing: dots(5, { color: ink("guessed") }),
  support: dots(2.5, { color: ink("support") }),
  surroundings: dots(2.5, { color: ink("surroundings") }),
  candidates: dots(9, { vertexColors: true }),
  cameras: new THREE.LineSegments(new THREE.BufferGeometry(), new THREE.LineBasicMaterial({ color: ink("true") })),
};
for (const [name, points] of Object.entries(data.cut)) {
  if (points) parts[name].geometry.setAttribute("position", await attribute(points, 3, data.steps));
}
const headlight = new THREE.DirectionalLight("white", hasColor ? 0.35 : 0.65);
const world = new THREE.Scene().add(new THREE.AmbientLight("white", hasColor ? 0.75 : 0.45), headlight, ...Object.values(parts));
measured.computeBoundingSphere();

const canvas = byId("scene");
const orbit = new Orbit(canvas, startingAngles(), redraw);
let painter = null, isDue = false;
try {
  painter = new THREE.WebGLRenderer({ canvas, antialias: true, alpha: true });
  painter.setPixelRatio(Math.min(devicePixelRatio, 2));
} catch {
  byId("hint").textContent = "This browser has no WebGL, so it cannot show the model. Open mesh.ply in a 3D viewer.";
}

function redraw() {
  if (isDue) return;
  isDue = true;
  delete document.body.dataset.view;
  requestAnimationFrame(() => {
    isDue = false;
    const reaches = isShown("cameras") ? data.eyes.map((eye) => Math.hypot(...eye)) : [];
    const radius = Math.max(measured.boundingSphere.radius, isShown("cut") ? 0.9 : 0, ...reaches);
    const camera = orbit.placed(1.05 * radius, canvas.clientWidth / canvas.clientHeight);
    headlight.position.set(-0.4, 0.5, 1).applyQuaternion(camera.quaternion);
    painter?.setSize(canvas.clientWidth, canvas.clientHeight, false);
    painter?.render(world, camera);
    const { azimuth, elevation, zoom } = orbit;
    Object.assign(document.body.dataset, { view: currentView(), azimuth, elevation, zoom });
  });
}

/** Everything shown follows from the controls, so the two cannot come apart. */
function show() {
  const view = currentView(), decision = data.decisions[view], seeThrough = isShown("missing");
  const [before, after] = [view, view + 1].map((v) => 3 * measured.facesBefore[v]);
  parts.model.material = [seeThrough ? looks.seeThrough : looks.solid, looks.added, looks.inside];
  measured.clearGroups();
  measured.addGroup(0, before, 0);
  measured.addGroup(before, after - before, 1);
  if (!seeThrough) measured.addGroup(0, after, 2);
  parts.guessed.visible = view === viewCount && (isShown("guessed") || seeThrough);
  parts.missing.visible = seeThrough;
  setRows(parts.missing, "position", data.decisions[view + 1]?.missing ?? data.lastMissing);
  parts.support.visible = parts.surroundings.visible = isShown("cut");
  parts.cameras.visible = parts.candidates.visible = isShown("cameras");
  setRows(parts.cameras, "position", data.eyes.slice(0, view + 1).flatMap((_, i) => frustum(i)));
  setRows(parts.candidates, "position", decision?.candidates ?? []);
  const shade = (score) => new THREE.Color("#ffffff").lerp(new THREE.Color("#05463c"), score).toArray();
  setRows(parts.candidates, "color", decision?.scores.map(shade) ?? []);
  byId("previous").disabled = view === 0;
  byId("next").disabled = view === viewCount;
  document.querySelectorAll(".story").forEach((story, i) => { story.hidden = i !== view; });
  document.querySelectorAll("tbody tr").forEach((row, i) => row.classList.toggle("current", i === view));
  redraw();
}

function stepTo(view) {
  byId("step").value = view;
  show();
}

byId("controls").oninput = show;
byId("previous").onclick = () => stepTo(currentView() - 1);
byId("next").onclick = () => stepTo(currentView() + 1);
byId("reset").onclick = () => { orbit.reset(); redraw(); };
document.querySelectorAll("tbody button").forEach((button, view) => {
  button.onclick = () => { stepTo(view); canvas.scrollIntoView({ behavior: "smooth", block: "center" }); };
});
addEventListener("pageshow", show); // Back may restore the controls without an input event
new ResizeObserver(redraw).observe(canvas);
show();
