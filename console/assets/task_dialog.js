// The dialog of one task, which reloads itself while it is open, and the actions on a task.
import {canWrite, captureError, get, post, session} from './api.js';
import {renderBytes, renderText} from './bytes.js';
import {confirmAction, openDialog} from './dialog.js';
import {h} from './dom.js';
import {formatCount, formatTimestamp} from './format.js';
import {renderOutput} from './run_dialog.js';
import {renderRunsTable} from './runs.js';
import {renderBadge, renderButton, renderDefinitionList, renderMuted, renderNotice, renderRelativeTime} from './widgets.js';

export const renderTaskBadges = task => h('span.badges',
  renderBadge(task.state === 'failed' ? task.failure?.outcome ?? 'failed' : task.claimed ? 'claimed' : task.failed_attempts ? 'retrying' : 'pending'),
  task.state === 'pending' && task.failure && h('span.badge.error', 'has a failed run'));

function confirmCancel({queue, id, cron}) {
  const text = `It is deleted with its payload and any failure, and ${cron ? 'has no further run' : 'does not run'}. This cannot be undone.`;
  confirmAction(`Cancel the task ${id}`, text, 'Cancel the task', async () => {
    const {results: [{status, may_have_started: mayHaveStarted}]} = await post('queues/-/tasks/cancel', queue, {ids: [id]});
    if (status === 'cancelled') return `Cancelled ${id}.${mayHaveStarted ? ' It has had an attempt earlier.' : ''}`;
    throw new Error(status === 'too_late' ? `Too late: a node has claimed it, so this run goes ahead.${cron ? ' Its later runs are cancelled.' : ''}` :
      'Nothing was cancelled: the task has succeeded or was cancelled meanwhile.');
  }, true, 'Close');
}

function confirmRetry({queue, id}) {
  confirmAction(`Retry the task ${id}`, 'Its failed run is due again now, marked as recovered and with all its retries.', 'Retry', async () => {
    const {results: [{status}]} = await post('queues/-/tasks/retry', queue, {ids: [id]});
    if (status === 'retried') return `Retried ${id}.`;
    throw new Error(status === 'too_late' ? 'Nothing was retried: a node has claimed the task. Try again once that run has ended.' :
      'Nothing was retried: the task was retried, replaced or cancelled meanwhile.');
  });
}

export const renderTaskButtons = (task, buttonClass) => [
  task.failure && renderButton('Retry', () => confirmRetry(task), {key: 'retry', class: buttonClass}),
  renderButton('Cancel task', () => confirmCancel(task), {key: 'cancel', class: buttonClass}),
];

/** Loads the task from etcd, and from the history its attempts and the record recordId or else the latest. Each part may be {error}. */
async function loadTask(name, id, recordId) {
  const [task, attempts] = await Promise.all([
    get('queues/-/task', {name, id}).catch(error => error.status === 404 ? {} : Promise.reject(error)),
    session.history ? get('history/runs', {job: name, task: id, limit: 20}) : Promise.resolve({}),
  ].map(captureError));
  const selectedId = recordId ?? attempts.items?.[0]?.id;
  return {task, attempts, record: selectedId ? await captureError(get('history/runs/-', {name: selectedId})) : {}};
}

function renderStoredTask(task) {
  const {failure} = task, renderInstant = time => time && [formatTimestamp(time), renderMuted(' · ', renderRelativeTime(time))];
  return [
    h('div', {key: 'state'}, renderTaskBadges(task)),
    renderDefinitionList([
      ['Scheduled', renderInstant(task.scheduled)], ['Next attempt', task.due !== task.scheduled && renderInstant(task.due)],
      ['Cron', task.cron && [h('code', task.cron), ` in ${task.time_zone ?? 'UTC'}`]],
      ['Failed attempts', task.failed_attempts], ['Failed', renderInstant(failure?.time)],
      ['Failures', failure?.count > 1 && formatCount(failure.count, 'run')],
    ]),
    [...new Set([task.reason, failure?.reason])].map(reason => reason && h('pre.reason', reason)),
    h('div.stack.tight.payload', {key: 'payload'}, h('h3', 'Payload'), task.payload_base64 ? renderBytes(task.payload_base64) : renderText(task.payload)),
  ];
}

function renderTask({task, attempts, record}) {
  const error = task.error ?? attempts.error ?? record.error;
  return [
    error && renderNotice('warning', error),
    task.id ? renderStoredTask(task) : !task.error &&
      renderNotice('neutral', 'The queue has no pending or failed task of this ID. It has succeeded, was cancelled, or was never enqueued.'),
    (record.output || record.outcome === 'running') && renderOutput(record),
    attempts.items && [h('h3', {key: 'attempts heading'}, 'Attempts, latest first'), attempts.items.length ?
      h('div.card', {key: 'attempts'}, renderRunsTable(attempts.items, {hasJobColumn: false})) : renderMuted('None is recorded.')],
    !session.history && renderMuted('With a history database, each attempt and its output would show here.'),
  ];
}

/** Shows the task id of the queue name, with the output of the history record recordId or, without one, of the latest attempt. */
export function openTaskDialog(name, id, recordId) {
  let data;
  openDialog({
    title: `Task ${id} of ${name}`, isWide: true,
    async reload() {
      data = await loadTask(name, id, recordId);
    },
    renderBody: () => data ? renderTask(data) : renderMuted('Loading…'),
    renderExtraButtons: () => data?.task.id && canWrite() && renderTaskButtons(data.task),
  });
}
