// The chart of run durations per tick: a bar from the minimum to the maximum, with a marker at the mean.
import {h} from './dom.js';
import {formatCount, formatDuration, formatShortTime, formatTickTime} from './format.js';
import {renderCard, renderEmptyState, renderMuted, renderNotice} from './widgets.js';

/** Rounds ns up to a round number of hours, minutes or seconds. */
function roundUpAxisMax(ns) {
  const unit = [36e11, 6e10].find(size => ns > size) ?? 1e9;
  const step = 2 * unit * 10 ** Math.floor(Math.log10(ns / unit / 2));
  return Math.ceil(ns / step) * step;
}

export function renderDurationsCard({items, error}) {
  if (error) return renderCard('Durations', null, h('div.padded', renderNotice('warning', error)));
  if (!items.length) return renderCard('Durations', null,
    renderEmptyState('No run has finished yet', 'Each tick will show its fastest, mean and slowest shard.'));
  const axisMax = roundUpAxisMax(Math.max(...items.map(timing => timing.max), 2e6));
  const formatNanoseconds = ns => ns ? formatDuration(ns / 1e6) : '0', toPercent = ns => `${100 * ns / axisMax}%`;
  const renderBar = ({scheduled, trigger, attempts, min, mean, max}) => h('div.timing', {
    key: `${scheduled} ${trigger}`, css: {'--min': toPercent(min), '--mean': toPercent(mean), '--max': toPercent(max)},
    title: `${formatTickTime({scheduled, trigger})}, ${formatCount(attempts, 'run')}: fastest ${formatNanoseconds(min)}, mean ${formatNanoseconds(mean)}, slowest ${formatNanoseconds(max)}`,
  });
  const latestTiming = items.at(-1);
  return renderCard('Durations',
    renderMuted(`${formatTickTime(latestTiming)}: mean ${formatNanoseconds(latestTiming.mean)}, slowest ${formatNanoseconds(latestTiming.max)}`),
    h('div.chart.padded', {role: 'img', 'aria-label': `Durations of the last ${formatCount(items.length, 'tick')}`},
      h('div.scale', [axisMax, axisMax / 2, 0].map(ns => h('span', formatNanoseconds(ns)))),
      h('div.plot', items.map(renderBar)),
      h('div.dates', h('span', formatShortTime(items[0].scheduled)),
        items.length > 1 && h('span', formatShortTime(latestTiming.scheduled)))));
}
