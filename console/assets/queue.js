// The Queue page: a queue's counts, and its tasks by ID prefix and state.
import {confirmDeleteJob, resumeJob} from './actions.js';
import {canWrite, captureError, get, post, session} from './api.js';
import {isWholePause} from './attention.js';
import {confirmAction} from './dialog.js';
import {h} from './dom.js';
import {formatCount, formatNumber} from './format.js';
import {formatLateness, renderQueueBadges} from './queues.js';
import {openTaskDialog, renderTaskBadges, renderTaskButtons} from './task_dialog.js';
import {
  buildHref, firstPage, renderButton, renderCursorPager, renderEmptyState, renderFilterInput, renderFinding, renderMuted, renderNotice,
  renderRelativeTime, renderTable, renderTabs,
} from './widgets.js';

const pageSize = 50, maxPreviewLength = 200;

async function loadPage({name = '', prefix, state, cursor}) {
  const [job, explanation, queues, page] = await Promise.all([
    get('jobs/-', {name, brief: true}), get('jobs/-/why', {name, brief: true}), get('queues'),
    captureError(get('queues/-/tasks', {name, prefix, state, cursor, limit: pageSize})),
  ]);
  return {job, explanation, queue: queues.find(candidate => candidate.name === name), page};
}

const confirmPauseQueue = name => confirmAction(`Pause ${name}`, 'Its tasks wait until you resume. Those in flight finish.', 'Pause', async () => {
  await post('jobs/-/pause', name);
  return `Paused ${name}.`;
});

const confirmRetryAll = ({name, unresolved: failedCount}) => confirmAction(`Retry all failed tasks of ${name}`,
  `Every failed task of the queue runs again now, whatever the list shows. It has ${formatCount(failedCount, 'failed task')} at present.`, 'Retry all',
  async () => `Retried ${formatCount((await post('jobs/-/failures/rerun', name)).queued, 'task')}.`);

function renderActions(job) {
  const isPaused = job.pauses?.some(isWholePause);
  return canWrite(job) && job.queue && h('div.row',
    !job.declared && renderButton('Delete', () => confirmDeleteJob(job), {key: 'delete'}),
    renderButton(isPaused ? 'Resume' : 'Pause', () => (isPaused ? resumeJob : confirmPauseQueue)(job.name), {key: 'pause', 'data-key': 'p'}),
    job.unresolved > 0 && renderButton('Retry all failed', () => confirmRetryAll(job), {key: 'retry', class: 'primary'}));
}

function renderTiles(queue) {
  const renderTile = (label, text, statusClass) => h('div.card.tile', {class: statusClass, 'aria-label': label}, label, h('b.num', text));
  return h('div.tiles', {key: 'tiles'}, renderTile('Depth', formatNumber(queue.depth)), renderTile('Backlog', formatNumber(queue.backlog)),
    renderTile('Lateness', formatLateness(queue), queue.overdue_since && 'error'), renderTile('Failed', formatNumber(queue.failed), queue.failed > 0 && 'error'));
}

function renderTaskRow(job, task) {
  const reason = task.reason ?? task.failure?.reason;
  return h('tr', {key: task.id, 'data-row': true},
    h('td', renderButton(task.id, () => openTaskDialog(job.name, task.id), {class: 'link name'})), h('td', renderTaskBadges(task)),
    h('td', task.due && renderRelativeTime(task.due), task.cron && h('div', h('code.muted', task.cron))),
    h('td.wide', task.payload_base64 ? renderMuted('not UTF-8') : task.payload && h('code.clamp', task.payload.slice(0, maxPreviewLength))),
    h('td.wide', {title: reason}, reason && h('span.clamp', reason)),
    h('td.end', canWrite(job) && renderTaskButtons(task, 'quiet')));
}

function renderTasksCard(job, {tasks, next, error}, query) {
  const buildTab = (text, state) => [text, buildHref('queue', {...query, state, ...firstPage}), query.state === state];
  const emptyState = renderEmptyState(query.prefix || query.state || query.cursor ? 'No task matches' : 'No tasks',
    'Only pending and failed tasks are listed. One that has succeeded or was cancelled is deleted.',
    session.history && query.prefix && renderButton('Look up this ID in the history', () => openTaskDialog(job.name, query.prefix), {class: 'link'}));
  return h('section.card.tasks', {key: 'tasks'},
    h('header', renderTabs('States', [buildTab('All', undefined), buildTab('Pending', 'pending'), buildTab('Failed', 'failed')]),
      renderFilterInput('prefix', query, 'ID, or its prefix')),
    error ? h('div.padded', renderNotice('error', error)) :
      tasks.length ? renderTable(['ID', 'State', 'Due', 'Payload', 'Reason', ''], tasks.map(task => renderTaskRow(job, task))) : emptyState,
    (next || query.cursor) && renderCursorPager('queue', query, next, ['Sorted by ID', 'First', 'Previous', 'Next']));
}

function renderPage({job, explanation, queue, page}, query) {
  const findings = explanation.findings.filter(({severity, topic}) => severity !== 'ok' && topic !== 'failures');
  return [
    h('div.heading', {key: 'heading'},
      h('div', h('div.row', h('h1', job.name), renderQueueBadges(job),
        session.history && h('a', {href: buildHref('history', {job: job.name})}, 'History')), h('p.muted.clamp', job.description)),
      renderActions(job)),
    findings.length > 0 && h('div.stack.tight.findings', {key: 'findings'}, findings.map(renderFinding)),
    queue && renderTiles(queue), renderTasksCard(job, page, query),
  ];
}

export const queuePage = {title: 'Queue', section: 'queues', load: loadPage, render: renderPage, pagingKey: 'cursor'};
