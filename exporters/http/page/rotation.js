// One rotation's data, with the look-ups that sections need.

export class Rotation {
  constructor(data, earlier) {
    Object.assign(this, data);
    // A hidden tab misses rotations, and a mean over all that time would pass for the present.
    const follows = earlier && this.time > earlier.time && this.time - earlier.time < 3 * this.interval + 5;
    if (follows) this.earlier = new Rotation({ time: earlier.time, families: earlier.families });
  }

  // The known series of hpmon_<scope>_<name> that have these labels, as { labels, value }.
  series(scope, name, labels = {}) {
    const family = this.families.find(each => each.scope === scope && each.name === name);
    return (family?.series ?? []).filter(series =>
      Object.entries(labels).every(([key, value]) => series.labels[key] === String(value)));
  }

  // Undefined if it is unknown.
  value(scope, name, labels) {
    return this.series(scope, name, labels)[0]?.value;
  }

  // A total's growth per second since the rotation that the page saw before. NaN if it is unknown.
  rate(scope, name, labels) {
    const growth = this.value(scope, name, labels) - this.earlier?.value(scope, name, labels);
    return growth >= 0 ? growth / (this.time - this.earlier.time) : NaN;
  }

  gauges(scope) {
    return this.families.filter(family => family.scope === scope && family.type === 'gauge');
  }
}

// Lists of the items that share a key, in the order in which the keys first appear.
export function groupBy(items, keyOf) {
  const groups = new Map();
  for (const item of items) {
    if (!groups.has(keyOf(item))) groups.set(keyOf(item), []);
    groups.get(keyOf(item)).push(item);
  }
  return [...groups.values()];
}
