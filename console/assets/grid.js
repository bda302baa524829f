// The grid of shards × ticks: one page of shards, below a summary row that covers all shards.
import {h} from './dom.js';
import {describeShard, formatShardName, formatShortTime, formatTickTime, formatTimestamp} from './format.js';
import {renderGridNavigation} from './grid_navigation.js';
import {openRunDialog} from './run_dialog.js';
import {formatTickResult, openTickDialog} from './runs.js';
import {
  getStatusClass, renderCard, renderEmptyState, renderFilterInput, renderMuted, renderNodeLink, renderNotice, renderPager, setQuery,
} from './widgets.js';

const pageSize = 24;

/** Returns fewer ticks for more shards, since each tick costs one history record per shard. */
export const getTickCount = shards => Math.min(40, Math.floor(10240 / Math.max(shards, 1)));

/** Converts the route's query to the parameters of GET jobs/{name}/grid. */
export function buildGridQuery(query, shards) {
  const shard = /^-?\d{1,4}$/.test(query.shard?.trim()) ? query.shard.trim() : undefined;
  return {ticks: getTickCount(shards), offset: query.offset, limit: pageSize, shard, until: query.until, after: query.after,
    troubled_first: shards > pageSize && query.order !== 'number'};
}

// Symbols and shapes distinguish outcomes without relying on color.
const outcomeSymbols = {
  failed: '×', abandoned: '×', lost: '?', overdue: '!', interrupted: '!', retrying: '↻', skipped: '–', coalesced: '›',
  blocked: '‖', unknown: '?', partial: '½', complete: '✓', running: '▸',
};
const outcomeShapes = {pending: 'outlined', overdue: 'outlined', unknown: 'outlined dashed', partial: 'half-filled', blocked: 'round'};
const severityOrder = ['failed', 'abandoned', 'lost', 'overdue', 'interrupted', 'blocked', 'retrying', 'cancelled', 'yielded', 'running', 'pending'];
const legend = {
  complete: 'all succeeded', partial: 'some succeeded', failed: 'failed', blocked: 'blocked', overdue: 'overdue', interrupted: 'interrupted',
  running: 'running', skipped: 'skipped', coalesced: 'coalesced', pending: 'pending', unknown: 'not known',
};

const getCellClass = outcome => `${getStatusClass(outcome === 'complete' ? 'succeeded' : outcome)} ${outcomeShapes[outcome] ?? ''}`;

/** Returns the outcome of a column's summary cell, which is complete only if every shard is known to have succeeded. */
function summarizeOutcomes({counts, succeeded: succeededCount, shards: shardCount, skipped = []}) {
  const worstOutcome = severityOrder.find(outcome => counts[outcome]);
  if (worstOutcome) return worstOutcome;
  if (succeededCount > 0) return succeededCount >= shardCount && !counts.unknown && skipped.every(shard => shard < 0) ? 'complete' : 'partial';
  return !counts.unknown && ['skipped', 'coalesced'].find(outcome => counts[outcome]) || 'unknown';
}

export const renderOutcomeSymbol = outcome => h('span.cell', {class: getCellClass(outcome), 'aria-hidden': 'true'}, outcomeSymbols[outcome]);

const renderCellButton = (outcome, label, onclick, props) => h('button.cell', {
  type: 'button', class: getCellClass(outcome), title: label, 'aria-label': label, 'data-outcome': outcome, tabindex: -1, onclick, ...props,
}, outcomeSymbols[outcome]);

/** Renders the cell that summarizes all shards of tick. */
export const renderTickButton = (tick, onclick, props) =>
  renderCellButton(summarizeOutcomes(tick), `${formatTickTime(tick)}, ${tick.cause}: ${formatTickResult(tick)}`, onclick, props);

/**
 * Splits the row of a broadcast job's shard at the time when its node joined. A node may take over the shard number of one that
 * has left, whose runs must not appear under its name.
 */
function splitRowByNode(row, ticks) {
  const isOwnTick = i => Date.parse(ticks[i].scheduled) >= Date.parse(row.status?.node_joined);
  const selectCells = isOwn => row.cells.map((cell, i) => isOwnTick(i) === isOwn ? cell : {});
  const formerRow = {shard: row.shard, cells: selectCells(false), isFormerNode: true};
  return [row.status?.node_joined && {...row, cells: selectCells(true)}, formerRow.cells.some(cell => cell.outcome) && formerRow].filter(Boolean);
}

function onkeydown(event) {
  const direction = {ArrowLeft: [0, -1], ArrowRight: [0, 1], ArrowUp: [-1, 0], ArrowDown: [1, 0]}[event.key];
  if (!direction || !event.target.matches('.cell')) return;
  event.preventDefault();
  const getAdjacentCell = cell => event.currentTarget.rows[cell.parentNode.rowIndex + direction[0]]?.cells[cell.cellIndex + direction[1]];
  let cell = getAdjacentCell(event.target.parentNode);
  while (cell && !cell.querySelector('button.cell')) cell = getAdjacentCell(cell);
  cell?.querySelector('button.cell').focus();
}

/** Formats the scheduled time with just enough precision to distinguish it from the other ticks. */
function formatTickLabel({scheduled}, ticks) {
  const text = formatTimestamp(scheduled), rangeMs = new Date(ticks.at(-1).scheduled) - new Date(ticks[0].scheduled);
  if (rangeMs > 864e5) return `${text.slice(5, 10)} ${text.slice(11, 16)}`;
  return text.slice(11, ticks.every(tick => new Date(tick.scheduled) % 6e4 === 0) ? 16 : 19);
}

function renderGridTable(job, {ticks, rows}) {
  const minColumnCount = Math.min(24, getTickCount(job.shards)), hasSeveralTriggers = new Set(ticks.map(tick => tick.trigger).filter(Boolean)).size > 1;
  const paddingCells = Array.from({length: Math.max(0, minColumnCount - ticks.length)}, () => h('td.padding', h('span.cell.placeholder')));
  const renderColumnLabel = (tick, i) =>
    (ticks.length - 1 - i) % 5 === 0 && i + paddingCells.length > 2 && h('span', formatTickLabel(tick, ticks));
  const renderSummaryCell = (tick, i) =>
    h('td', {key: tick.tick}, renderTickButton(tick, () => openTickDialog(job, tick), {tabindex: i === ticks.length - 1 ? 0 : -1}));
  const renderShardRow = row => h('tr', {key: `${row.shard} ${row.isFormerNode}`, 'data-shard': row.shard},
    job.broadcast ? h('th', {scope: 'row'}, row.isFormerNode ? renderMuted('former node') : renderNodeLink(row.status.node)) :
      h('th', {scope: 'row', title: row.status?.param}, h('span.num', formatShardName(row.shard)), ' ', renderMuted(row.status?.param)),
    paddingCells,
    row.cells.map((cell, i) => h('td', {key: ticks[i].tick}, cell.outcome && renderCellButton(cell.outcome,
      `${formatTickTime(ticks[i])}, ${describeShard(row.shard)}: ${cell.outcome}${cell.reason ? `: ${cell.reason}` : ''}`,
      () => openRunDialog(job.name, ticks[i], row.shard)))),
    h('td.owner', {key: 'owner'}, job.broadcast ? renderMuted(row.shard) : renderOwner(row.status)));
  return h('div.scroll.grid-scroll', h('table.grid', {onkeydown, class: job.broadcast && 'broadcast', css: {'--tick-count': ticks.length}},
    h('thead', h('tr', h('th.shard-column', {scope: 'col'}, job.broadcast ? 'Node' : 'Shard'), paddingCells.map(() => h('td.padding')),
      ticks.map((tick, i) =>
        h('th.tick', {key: tick.tick, scope: 'col', 'aria-label': formatTickTime(tick)}, renderColumnLabel(tick, i))),
      h('th.owner', {key: 'owner', scope: 'col'}, job.broadcast ? 'Shard' : 'Node')),
    hasSeveralTriggers && h('tr.trigger-row', h('th', {scope: 'row'}, 'Trigger'), paddingCells.map(() => h('td.padding')),
      ticks.map(tick => h('td', {key: tick.tick}, h('span', tick.trigger ?? tick.cause))), h('td.owner'))),
    h('tbody', h('tr.summary-row', {key: 'all'}, h('th', {scope: 'row'}, job.broadcast ? 'All nodes' : 'All shards'), paddingCells, ticks.map(renderSummaryCell),
      h('td.owner')), rows.flatMap(row => job.broadcast ? splitRowByNode(row, ticks) : row).map(renderShardRow))));
}

function renderOwner(status) {
  if (!status) return renderMuted('removed');
  const ownerState = status.node_gone ? 'gone' : status.moving ? 'moving' : status.state === 'paused' && 'paused';
  return [ownerState && h('span.status-text', {class: status.node_gone ? 'error' : 'warning'}, `${ownerState} `),
    renderNodeLink(status.node)];
}

export function renderGridCard(job, grid, query) {
  const isPaged = job.shards > pageSize;
  const toolbar = isPaged && h('div.row',
    h('label.row.muted', h('input', {
      type: 'checkbox', checked: query.order !== 'number',
      onchange: event => setQuery({order: event.target.checked ? '' : 'number', offset: ''}),
    }), 'Unhealthy shards first'),
    renderFilterInput('shard', query, 'Go to shard', {class: 'short', inputmode: 'numeric'}));
  const lastTick = grid.ticks.at(-1);
  return renderCard(`${job.broadcast ? 'Nodes' : 'Shards'} × ticks`, renderGridNavigation(job, grid, query),
    h('div.heading.grid-caption', {key: 'caption'},
      lastTick && h('span', renderMuted(`${formatTickTime(lastTick)}: `), formatTickResult(lastTick)), toolbar),
    grid.history_error && h('div.padded', {key: 'history'},
      renderNotice('warning', 'The history cannot be read, so this shows only the outcomes kept in etcd.')),
    renderGridTable(job, grid),
    !lastTick && (grid.has_newer ? renderEmptyState('No tick', 'The job has no known tick up to that time.') : renderEmptyState('No tick yet',
      [job.next && `The next is due at ${formatShortTime(job.next)}. `, 'Trigger the job to run it now.'])),
    h('footer', lastTick && Object.entries(legend).map(([outcome, text]) =>
      h('span.legend-item', renderOutcomeSymbol(outcome), text)),
      renderPager(Number(query.offset ?? 0), pageSize, grid.total)));
}
