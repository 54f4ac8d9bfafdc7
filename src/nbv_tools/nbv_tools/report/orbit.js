/** Turns, zooms and shifts an upright camera by mouse, touch or keyboard. */
class Orbit {
  constructor(canvas, start, onChange) {
    this.start = start;
    this.onChange = onChange;
    this.camera = new THREE.PerspectiveCamera(30, 1, 0.02, 200);
    this.camera.up.set(0, 0, 1);
    this.pointers = new Map();
    this.reset();
    canvas.onpointerdown = (event) => {
      canvas.setPointerCapture(event.pointerId);
      this.pointers.set(event.pointerId, new THREE.Vector2(event.clientX, event.clientY));
    };
    canvas.onpointerup = canvas.onpointercancel = (event) => this.pointers.delete(event.pointerId);
    canvas.onpointermove = (event) => this.drag(event, canvas.clientHeight);
    canvas.onkeydown = (event) => this.press(event);
    canvas.oncontextmenu = (event) => event.preventDefault();
    canvas.addEventListener("wheel", (event) => {
      event.preventDefault();
      this.move({ zoom: Math.exp(-Math.sign(event.deltaY) * Math.min(Math.abs(event.deltaY), 30) / 200) });
    }, { passive: false });
  }

  reset() {
    Object.assign(this, this.start, { zoom: 1, target: new THREE.Vector3() });
  }

  /** `shift` is in heights of the picture, rightwards and downwards. */
  move({ turn = 0, tilt = 0, zoom = 1, shift = [0, 0] }) {
    this.azimuth += turn;
    this.elevation = THREE.MathUtils.clamp(this.elevation + tilt, -1.55, 1.55);
    this.zoom = THREE.MathUtils.clamp(this.zoom * zoom, 0.1, 25);
    const height = 0.54 * this.camera.position.distanceTo(this.target);
    this.target.add(
      new THREE.Vector3(-shift[0] * height, shift[1] * height, 0).applyQuaternion(this.camera.quaternion));
    this.onChange();
  }

  drag(event, height) {
    const before = this.pointers.get(event.pointerId);
    if (!before) return;
    const now = new THREE.Vector2(event.clientX, event.clientY);
    const [right, down] = now.clone().sub(before).divideScalar(height).toArray();
    const other = [...this.pointers.values()].find((pointer) => pointer !== before);
    this.pointers.set(event.pointerId, now);
    if (other) {
      const zoom = Math.max(now.distanceTo(other), 1) / Math.max(before.distanceTo(other), 1);
      this.move({ zoom, shift: [right / 2, down / 2] });
    } else if (event.shiftKey || event.buttons > 1) {
      this.move({ shift: [right, down] });
    } else {
      this.move({ turn: -4 * right, tilt: 4 * down });
    }
  }

  press(event) {
    const arrow = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] }[event.key];
    const zoom = { "+": 1.2, "=": 1.2, "-": 1 / 1.2, "_": 1 / 1.2 }[event.key];
    if (event.ctrlKey || event.metaKey || event.altKey || !(arrow || zoom)) return;
    event.preventDefault();
    if (zoom) this.move({ zoom });
    else if (event.shiftKey) this.move({ shift: arrow.map((step) => step / 20) });
    else this.move({ turn: -0.2 * arrow[0], tilt: 0.2 * arrow[1] });
  }

  /** The camera, far enough off that at zoom 1 a ball of this radius fills the picture. */
  placed(radius, aspect) {
    const distance = radius / Math.sin(Math.PI / 12) / Math.min(aspect, 1) / this.zoom;
    const level = Math.cos(this.elevation);
    this.camera.position
      .set(level * Math.cos(this.azimuth), level * Math.sin(this.azimuth), Math.sin(this.elevation))
      .multiplyScalar(distance).add(this.target);
    this.camera.lookAt(this.target);
    Object.assign(this.camera, { aspect, near: distance / 50, far: distance + 50 });
    this.camera.updateProjectionMatrix();
    return this.camera;
  }
}
