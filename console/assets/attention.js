// What a job's state alone does not say: unresolved runs, a missed deadline, and stuck or progressing runs.
import {h} from './dom.js';
import {formatNumber, formatShortTime} from './format.js';
import {renderBadge, renderNodeLink, renderNotice} from './widgets.js';

export const isWholePause = pause => !pause.trigger && pause.shard === undefined;

/** Renders the state of job, and what needs attention in any state. */
export function renderJobBadges({state, unresolved, past_deadline: isPastDeadline, pauses}) {
  const renderErrorBadge = text => h('span.badge.error', text);
  return h('span.badges',
    state !== 'past_deadline' && renderBadge(state), pauses && state !== 'paused' &&
      h('span.badge.warning', pauses.some(isWholePause) ? 'paused' : 'partly paused'),
    isPastDeadline && renderErrorBadge('past deadline'), unresolved > 0 && renderErrorBadge(`${formatNumber(unresolved)} unresolved`));
}

export const describeDeadlineMiss = job =>
  `A tick is still incomplete after its deadline. The latest to miss it was that of ${formatShortTime(job.deadline_missed)}.`;

/** Renders whether a run in flight is stuck, and what it last gave to SetProgress. */
export function renderRunActivity({stuck_since: stuckSince, progress}) {
  const {done, total} = progress ?? {};
  return (stuckSince || progress) && h('span.badges', stuckSince && renderBadge('stuck'),
    progress && total > 0 && h('progress', {max: total, value: done}),
    progress && h('span.num', total > 0 ? `${formatNumber(done)} of ${formatNumber(total)}` : `${formatNumber(done)} done`));
}

export const renderFailingNode = ({id, failing}) => failing && renderNotice('error', 'Node ', renderNodeLink(id),
  ` has failed ${formatNumber(failing.failed)} of its latest ${formatNumber(failing.runs)} runs, while other nodes succeed. Read its log, and drain it.`);
