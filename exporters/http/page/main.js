// Fetches each rotation, draws the sections, and says how far the numbers can be trusted.

import { html } from './dom.js';
import { count, duration } from './format.js';
import { Rotation, groupBy } from './rotation.js';
import { sections } from './sections.js';

const TIMEOUT_MS = 8000;
const byId = id => document.getElementById(id);
const boxes = sections.map(section => html('section', { id: section.name, hidden: '' }));

let rotation; // the latest
let endedAt; // when it ended, by this browser's clock
let trouble; // why the last request failed

function drawIdentity() {
  const many = (key, noun) => count(groupBy(rotation.cpus, cpu => cpu[key]).length, noun);
  document.title = `${rotation.hostname} · hpmon`;
  byId('version').textContent = `hpmon ${rotation.version}`;
  byId('identity').replaceChildren(
    html('h1', {}, rotation.hostname),
    Object.keys(rotation.labels).length ? html('span.labels', {},
      Object.entries(rotation.labels).map(([key, value]) =>
        html('span.label', {}, html('span.muted', {}, `${key} `), html('bdi', {}, value)))) : '',
    html('p.muted', {}, [rotation.processor, many('socket', 'socket'), many('numa', 'NUMA node'),
      many('core_index', 'core'), many('cpu', 'CPU')].join(' · ')));
}

// Drawing would take away text that is being copied, such as a remedy.
function hasSelection(box) {
  const selection = getSelection();
  return !selection.isCollapsed && box.contains(selection.anchorNode);
}

function drawSection(index) {
  const focused = document.activeElement.id;
  const content = sections[index](rotation, () => drawSection(index));
  boxes[index].hidden = !content;
  boxes[index].replaceChildren(...[content || []].flat());
  if (focused) byId(focused)?.focus({ preventScroll: true });
}

function drawSections() {
  boxes.forEach((box, index) => {
    box.classList.toggle('held', hasSelection(box));
    if (!hasSelection(box)) drawSection(index);
  });
}

function drawFreshness() {
  const age = rotation && (Date.now() - endedAt) / 1000;
  const old = rotation ? ` What you see is ${duration(age)} old.` : '';
  const [state, word, notice] =
    trouble ? ['away', 'No contact', trouble + old]
      : !rotation ? ['waiting', 'Waiting', 'The agent has not finished its first rotation.']
        : age > 2 * rotation.interval + 3 ? ['stale', 'Stale', `The agent publishes nothing new.${old}`]
          : ['live', `Live · every ${duration(rotation.interval)}`, ''];
  document.body.dataset.state = state;
  byId('pulse').textContent = word;
  byId('notice').textContent = notice;
  byId('notice').hidden = !notice;
}

async function load() {
  // fetch() refuses a URL with a password, which the document's own may have.
  const url = new URL('page/data.json', location.origin + location.pathname);
  const response = await fetch(url, { signal: AbortSignal.timeout(TIMEOUT_MS) });
  if (response.status === 503 && !rotation) return;
  if (!response.ok) throw new Error(`The request for data was answered with ${response.status}.`);

  const data = await response.json();
  if (rotation && (data.version !== rotation.version || data.format !== rotation.format))
    location.reload();
  if (data.time === rotation?.time) return;
  // The node's clock may differ from ours, so the age comes from the answer's own date.
  const age = Date.parse(response.headers.get('Date')) - data.time * 1000;
  endedAt = Date.now() - (age > 0 ? age : 0);
  rotation = new Rotation(data, rotation);
  return true;
}

async function refresh() {
  let isNew = false;
  try {
    isNew = await load();
    trouble = '';
  } catch (error) {
    trouble = error.name === 'Error' ? error.message : 'The agent does not answer.';
  }
  drawFreshness();
  if (!isNew) return;
  drawIdentity();
  drawSections();
}

// A tab that nobody sees asks for nothing.
async function follow() {
  if (document.hidden) {
    document.addEventListener('visibilitychange', follow, { once: true });
    return;
  }
  try {
    await refresh();
  } finally {
    setTimeout(follow, Math.min(5000, Math.max(500, (rotation?.interval ?? 0) * 250)));
  }
}

document.querySelector('main').append(...boxes);
follow();
