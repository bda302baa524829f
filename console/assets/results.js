// The values that runs gave to SetResult.
import {get} from './api.js';
import {renderBytes} from './bytes.js';
import {openDialog} from './dialog.js';
import {h} from './dom.js';
import {capitalize, describeShard, formatNumber, formatTickTime} from './format.js';
import {renderMuted, renderNotice} from './widgets.js';

const maxResultCount = 50;

/** Loads the results of tick, or that of one shard. It returns {results, total}, with isDeleted or error if they cannot be read. */
export const loadResults = (name, tick, shard) => get('jobs/-/results', {name, tick: tick.tick, shard, limit: maxResultCount})
  .catch(({status, message}) => ({results: [], total: 0, isDeleted: status === 410, error: ![404, 410].includes(status) && message}));

const renderLoadFailure = ({isDeleted, error}) => error ? renderNotice('warning', `Results cannot be read. ${error}`) :
  isDeleted && h('p.muted', "This tick's results are no longer stored. A rerun of all its shards stores them again.");

/** Renders the response of loadResults for one shard. A run without a result renders nothing. */
export const renderRunResult = response => h('div.stack.tight.result', {key: 'result'},
  renderLoadFailure(response), response.results.map(({value}) => [h('h3', 'Result'), renderBytes(value)]));

function renderTickResults(response) {
  const {results, total} = response;
  return renderLoadFailure(response) || [
    total === 0 && renderMuted('No run of this tick has stored a result.'),
    results.map(({shard, value}) => h('div.stack.tight.result', h('h3', capitalize(describeShard(shard))), renderBytes(value))),
    total > results.length && renderMuted(`${results.length} of ${formatNumber(total)} results. Open a run in the job's grid for any other.`),
  ];
}

export async function openResultsDialog(name, tick) {
  let response;
  const {redraw} = openDialog({
    title: `Results of ${name} at ${formatTickTime(tick)}`, isWide: true,
    renderBody: () => response ? renderTickResults(response) : renderMuted('Loading…'),
  });
  response = await loadResults(name, tick);
  redraw();
}
