// The counters that the agent leaves to users' profilers.

import { badge, card, html } from './dom.js';
import { count } from './format.js';

// As the kernel writes a list: 0-3,8
function ranges(numbers) {
  const all = new Set(numbers);
  return numbers.filter(first => !all.has(first - 1)).map(first => {
    let last = first;
    while (all.has(last + 1)) last++;
    return last > first ? `${first}-${last}` : first;
  }).join(',');
}

export function loans(rotation) {
  const cpus = rotation.cpus.filter(cpu => cpu.lent).map(cpu => cpu.cpu).sort((a, b) => a - b);
  const running = rotation.value('agent', 'loans');
  return cpus.length > 0 && card('Loans', badge('lent', running ? count(running, 'loan') : 'just ended'),
    html('p', {}, `The core counters of ${cpus.length > 1 ? 'CPUs' : 'CPU'} ${ranges(cpus)} are lent to a profiler. `,
      html('span.muted', {}, 'On the node, hpmon status says to whom.')));
}
