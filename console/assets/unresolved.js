// Unresolved runs by job and by range, with their rerun and acknowledgement.
// A target is {id, job, count, filter, isQueue}: the runs that one row stands for, and the API filter that selects them.
import {canWrite, captureError, get, post} from './api.js';
import {renderJobBadges} from './attention.js';
import {openDialog, renderField, renderInput} from './dialog.js';
import {h} from './dom.js';
import {capitalize, describeShards, formatCount, formatNumber, formatShortTime, formatTickTime} from './format.js';
import {openReplayDialog} from './rerun.js';
import {renderBlockersLink} from './runs.js';
import {
  buildHref, redrawPage, refreshPage, renderBadge, renderButton, renderJobLink, renderMuted, renderNodeLink, renderNotice, renderPager, renderTag,
  showToast,
} from './widgets.js';

const jobPageSize = 20, rangePageSize = 20, maxConcurrentRequests = 4;
const selectedIds = new Set(), expandedJobs = new Set(), rangeLimits = new Map();

/** Calls send for each target, and returns the sum of its results. It rejects with that sum and the errors if any call fails. */
async function sendForEach(targets, send, describeResult) {
  const queue = targets.values(), errors = [];
  let runCount = 0;
  await Promise.all(Array.from({length: maxConcurrentRequests}, async () => {
    for (const target of queue) {
      if (errors.some(error => !error.status || error.status >= 500)) return; // each further request would wait for its timeout
      await send(target).then(count => { runCount += count; }, error => errors.push(error));
    }
  }));
  selectedIds.clear();
  const partialResult = describeResult(formatCount(runCount, 'run'));
  if (!errors.length) return partialResult;
  const messages = [...new Set(errors.map(error => error.message))];
  const text = [`${partialResult} The others were refused or not confirmed:`, ...messages.slice(0, 5), messages.length > 5 && `and ${messages.length - 5} more`];
  throw Object.assign(new Error(text.filter(Boolean).join('\n')), {partialResult, resharded: errors.some(error => error.resharded)});
}

function describeTargets(targets) {
  const jobs = [...new Set(targets.map(target => target.job))], runCount = targets.reduce((sum, target) => sum + target.count, 0);
  return `${formatCount(runCount, 'run')} of ${jobs.length > 1 ? formatCount(jobs.length, 'job') : jobs[0]}`;
}

function confirmRerun(targets) {
  openReplayDialog({
    title: `Rerun ${describeTargets(targets)}`, submitLabel: 'Rerun',
    renderBody: () => h('p', 'Each runs again under its own key, oldest first. A run that has been resolved or queued again meanwhile is left out, ' +
      'and so is a blocked one, which starts by itself once its upstream has succeeded.'),
    submit: (_, consent) => sendForEach(targets,
      ({job, filter}) => post('jobs/-/failures/rerun', job, {...filter, ...consent}).then(({queued}) => queued), runs => `Queued ${runs}.`),
  });
}

function confirmAcknowledge(allTargets) {
  const targets = allTargets.filter(target => !target.isQueue), queueText = 'Failed tasks are retried or cancelled, on the page of their queue.';
  if (!targets.length) return showToast('warning', `Nothing can be acknowledged. ${queueText}`);
  openDialog({
    title: `Acknowledge ${describeTargets(targets)}`, submitLabel: 'Acknowledge', isDestructive: true,
    renderBody: () => [h('p', 'They stop counting as unresolved, and their work is not done. This cannot be undone.'),
      targets.length < allTargets.length && h('p', `Queues are left out. ${queueText}`),
      renderField('Note', renderInput('note', '', {maxlength: 200, placeholder: 'Why they need no rerun'}))],
    submit: ({note}) => sendForEach(targets,
      ({job, filter}) => post('jobs/-/failures/acknowledge', job, {...filter, note}).then(({acknowledged}) => acknowledged),
      runs => `Acknowledged ${runs}.`),
  });
}

/** Renders both actions. getTargets may be asynchronous. */
function renderActions(suffix, getTargets, {canRerun = true, canAcknowledge = true, isPrimary = false} = {}) {
  const open = confirm => async () => {
    const targets = await getTargets();
    if (targets.length) confirm(targets);
    else refreshPage();
  };
  return h('div.row.actions', {key: 'actions'}, canAcknowledge && renderButton(`Acknowledge${suffix}`, open(confirmAcknowledge)),
    canRerun && renderButton(`Rerun${suffix}`, open(confirmRerun), {class: isPrimary && 'primary'}));
}

const renderCheckbox = ({id}, label) => h('input', {
  type: 'checkbox', 'aria-label': `Select ${label}`, checked: selectedIds.has(id),
  onchange(event) {
    if (event.target.checked) selectedIds.add(id);
    else selectedIds.delete(id);
    redrawPage();
  },
});

// The bound leaves out runs that are scheduled after the list was read, which the operator has not seen. A queue accepts no filter.
const newJobTarget = (job, readAt) =>
  ({id: JSON.stringify([job.name]), job: job.name, count: job.unresolved, filter: job.queue ? {} : {to: readAt}, isQueue: job.queue});

function newRangeTarget({job, tick, trigger, from, to, shards, count}) {
  const filter = tick ? {tick, shards} : {trigger, from, to, shards};
  return {id: JSON.stringify([job, filter]), job, count, filter};
}

/** Loads the unresolved ranges of a job, as many as the operator has asked to see. */
export const loadRanges = name => captureError(get('failures', {job: name, limit: rangeLimits.get(name) ?? rangePageSize}));

const isRerunnable = failure => !failure.merged && !failure.rerun_queued && failure.outcome !== 'blocked';

function renderRange(failure, isWritable) {
  const target = newRangeTarget(failure);
  const times = formatTickTime({...failure, scheduled: failure.from}) + (failure.to === failure.from ? '' : ` to ${formatShortTime(failure.to)}`);
  return h('div.item.range', {key: target.id},
    h('div', h('div.row', isWritable && renderCheckbox(target, times), renderBadge(failure.outcome),
      h('a', {href: buildHref('job', {name: failure.job, until: failure.to})}, times), capitalize(describeShards(failure.shards)),
      failure.count > 1 && renderMuted(formatCount(failure.count, 'run')),
      failure.node && renderNodeLink(failure.node), failure.merged && renderTag('merged'), failure.rerun_queued && renderTag('rerun queued'),
      failure.outcome === 'blocked' && renderBlockersLink(failure.job, {tick: failure.tick, scheduled: failure.from})),
    h('p.clamp', h('code.muted', failure.reason))),
    isWritable && renderActions('', () => [target], {canRerun: isRerunnable(failure)}));
}

function renderRanges(name, {failures, next, error}, isWritable) {
  if (error) return h('div', renderNotice('warning', error));
  const showMore = () => {
    rangeLimits.set(name, Math.min(10000, 5 * failures.length));
    refreshPage();
  };
  return [failures.map(failure => renderRange(failure, isWritable)),
    next && failures.length < 10000 && h('div.range', {key: `more ${name}`}, renderButton('Show more', showMore, {class: 'link'}))];
}

/** Renders the card, whose header acts on the selected members of targets, or else on getAllTargets(). */
function renderUnresolvedSection({title, format, isWritable, targets, getAllTargets, canRerun = true}, ...content) {
  const selected = targets.filter(({id, job}) => selectedIds.has(id) && (id === JSON.stringify([job]) || !selectedIds.has(JSON.stringify([job]))));
  return h('section.card.unresolved.error', {key: 'unresolved', 'aria-label': 'Unresolved runs'},
    h('header', h('h2.status-text', title), isWritable && (selected.length ?
      renderActions(` ${formatNumber(selected.length)} selected`, () => selected, {canRerun, isPrimary: true}) :
      renderActions(' all', getAllTargets, {canRerun, isPrimary: true}))),
    format < 2 && h('p.padded.muted', 'These can be resolved here once the namespace is upgraded: ', h('code', 'shardcron upgrade')),
    ...content);
}

/** Renders the ranges of one job. */
export function renderJobUnresolvedCard(job, ranges, readAt) {
  const isWritable = canWrite(job) && job.format > 1;
  return renderUnresolvedSection({
    title: formatCount(job.unresolved, 'unresolved run'), format: job.format, isWritable,
    targets: (ranges.failures ?? []).map(newRangeTarget), getAllTargets: () => [newJobTarget(job, readAt)],
    canRerun: Boolean(ranges.next || ranges.failures?.some(isRerunnable)),
  }, h('div.items', renderRanges(job.name, ranges, isWritable)));
}

/** Loads a page of the jobs that have unresolved runs, and the ranges of those that are expanded. */
export async function loadUnresolved({offset}) {
  const page = await get('jobs', {unresolved: true, offset, limit: jobPageSize});
  const expanded = page.items.filter(job => expandedJobs.has(job.name));
  return {...page, rangesByJob: new Map(await Promise.all(expanded.map(async ({name}) => [name, await loadRanges(name)])))};
}

function toggleRanges(name) {
  if (!expandedJobs.delete(name)) expandedJobs.add(name);
  refreshPage();
}

export function renderUnresolvedCard(overview, {time, items, total, rangesByJob}, query) {
  const isWritable = canWrite() && overview.format > 1;
  const renderJob = job => {
    const target = newJobTarget(job, time), ranges = rangesByJob.get(job.name), isJobWritable = isWritable && canWrite(job);
    return [
      h('div.item', {key: target.id, 'data-row': true},
        h('div', h('div.row', isJobWritable && renderCheckbox(target, job.name), renderJobLink(job.name), renderJobBadges(job)),
          h('p.clamp', renderMuted(job.queue ? `${formatCount(job.unresolved, 'failed task')}. ` : `Since the tick of ${formatShortTime(job.oldest_unresolved)}. `),
            job.state === 'failing' && job.last?.reason && [renderMuted('Latest: '), h('code', job.last.reason)])),
        job.queue ? h('a.button', {href: buildHref('queue', {name: job.name, state: 'failed'})}, 'Show tasks') :
          renderButton(ranges ? 'Hide runs' : 'Show runs', () => toggleRanges(job.name), {class: 'quiet', 'aria-expanded': String(Boolean(ranges))}),
        isJobWritable && renderActions('', () => [target], {canAcknowledge: !job.queue})),
      ranges && renderRanges(job.name, ranges, isJobWritable),
    ];
  };
  const getAllTargets = async () => (total > items.length ? await get('jobs', {unresolved: true, limit: Number.MAX_SAFE_INTEGER}) : {items})
    .items.filter(canWrite).map(job => newJobTarget(job, time));
  return renderUnresolvedSection({
    title: `${formatCount(overview.unresolved, 'unresolved run')} in ${formatCount(total, 'job')}`, format: overview.format, isWritable, getAllTargets,
    targets: [...items.map(job => newJobTarget(job, time)), ...[...rangesByJob.values()].flatMap(({failures = []}) => failures.map(newRangeTarget))],
  }, h('div.items', items.map(renderJob)), h('footer', renderPager(Number(query.offset ?? 0), jobPageSize, total)));
}
