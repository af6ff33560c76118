// What is known of the map. A community's inside is fetched when it comes near.
// A circle is {id, x, y, radius, parent}, where the whole space has radius 1 around (0, 0).

const [FIRST_CIRCLES, MORE_CIRCLES] = [1000, 400];
const AT_ONCE = 3; // requests
const HUES = 12;

export class Tiles {
  root = { id: null, x: 0, y: 0, radius: 1, depth: 0, regions: [], points: [], isOpen: false };
  #known = new Map();
  #wanted = [];
  #running = 0;

  /** `onchange(error)` is called when more is known, or could not be fetched. */
  constructor(space, onchange) {
    Object.assign(this, { space, onchange });
  }

  /** The circle of a community or an entity, if it has been fetched. */
  get = (id) => this.#known.get(id);

  /** Asks for these regions, the first first, in the place of those wanted before. */
  want(regions) {
    this.#wanted = regions;
    while (this.#running < AT_ONCE && this.#wanted.length) {
      const region = this.#wanted.shift();
      if (region.wasWanted) continue; // one that failed is not asked for in every frame
      region.wasWanted = true;
      this.#running += 1;
      this.open(region)
        .catch(this.onchange)
        .finally(() => {
          this.#running -= 1;
          this.want(this.#wanted);
        });
    }
  }

  async open(region) {
    if (region.isOpen) return;
    const limit = region === this.root ? FIRST_CIRCLES : MORE_CIRCLES;
    region.opening ??= this.space.get(["map"], { root: region.id, limit }).then((tile) => {
      region.size ??= tile.size;
      this.#fill(region, tile, region);
      this.onchange();
    });
    await region.opening.finally(() => (region.opening = null));
  }

  /** Opens each community of a lineage in turn. */
  async reach(communities) {
    await this.open(this.root);
    for (const { id } of communities) if (this.get(id)) await this.open(this.get(id));
  }

  /** A tile's circles are measured by the region that was `asked` for. */
  #fill(region, { regions, points }, asked) {
    const place = (circle) => {
      const placed = {
        ...circle,
        x: asked.x + asked.radius * circle.x,
        y: asked.y + asked.radius * circle.y,
        radius: asked.radius * circle.radius,
        parent: region,
      };
      this.#known.set(circle.id, placed);
      return placed;
    };
    region.isOpen = region === asked || regions.length + points.length > 0;
    region.points = points.map(place);
    region.regions = regions.map((tile, at) => {
      const inner = Object.assign(place(tile), { depth: region.depth + 1 });
      inner.hue = region.hue ?? (190 + (at * 5 * 360) / HUES) % 360;
      this.#fill(inner, tile, asked);
      return inner;
    });
  }
}

/** From the top community down to this circle. */
export const lineage = (circle) => (circle.parent ? [...lineage(circle.parent), circle] : []);
