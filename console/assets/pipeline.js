// The Pipeline page: the jobs that are connected to query.name, at one tick of that job. query.job is the selected one.
import {captureError, get} from './api.js';
import {h} from './dom.js';
import {capitalize, describeShard, describeShards, formatShardRanges, formatTickTime} from './format.js';
import {listUpstreams, renderGraph} from './graph.js';
import {getTickCount, renderTickButton} from './grid.js';
import {renderGridNavigation} from './grid_navigation.js';
import {openResultsDialog} from './results.js';
import {openRunDialog} from './run_dialog.js';
import {formatTickResult, openTickDialog} from './runs.js';
import {
  buildHref, renderBadge, renderButton, renderDefinitionList, renderJobLink, renderMuted, renderNotice, setQuery, showToast,
} from './widgets.js';

const maxTickCount = 24, maxRunButtonCount = 6;

async function loadPage({name = '', tick: tickName, until, after}) {
  const job = await get('jobs/-', {name, brief: true});
  const grid = await get('jobs/-/grid', {name, ticks: Math.min(maxTickCount, getTickCount(job.shards)), limit: 1, until, after});
  const tick = tickName ?? grid.ticks.at(-1)?.tick;
  return {job, grid, tick, pipeline: await captureError(get('pipeline', {job: name, tick, at: tick ? undefined : until, brief: true}))};
}

/** Loads the grid's column for a job's tick in the graph. It opens the run of shard or, without one, the whole tick. */
async function openTickOrRun(name, {tick, scheduled}, shard) {
  try {
    const [job, column] = await Promise.all([get('jobs/-', {name, brief: true}), get('jobs/-/tick', {name, tick, scheduled})]);
    if (shard === undefined) openTickDialog(job, column);
    else openRunDialog(name, column, shard);
  } catch (error) {
    showToast('error', error.message);
  }
}

const renderRunButtons = (name, tick, shards = []) => tick.tick && h('div.row',
  shards.slice(0, maxRunButtonCount).map(shard => renderButton(`Open ${describeShard(shard)}`, () => openTickOrRun(name, tick, shard))),
  renderButton('Open the tick', () => openTickOrRun(name, tick)));

const renderBlocker = blocker => h('div.stack.tight.blocker', {key: blocker.job},
  h('div.row', renderMuted('Waits for'), renderJobLink(blocker.job), renderBadge(blocker.outcome)),
  blocker.tick && h('p', blocker.shards ? `${capitalize(describeShards(blocker.shards))}, tick` : 'Tick', ` of ${formatTickTime(blocker)}`),
  blocker.reason && h('pre', blocker.reason), renderRunButtons(blocker.job, blocker, blocker.shards),
  blocker.repair && h('p.muted', 'Once the cause is fixed, rerun it from there, or with ', h('code', blocker.repair)));

function renderSelectedJobCard(job) {
  const {name, outcome, affected_shards: shards, blockers} = job, upstreams = listUpstreams(job);
  return h('section.card', {key: `job ${name}`, 'aria-label': 'Selected job'},
    h('header', h('h2', job.shards || job.tick ? renderJobLink(name) : h('span.name', name)), renderBadge(outcome)),
    h('div.items',
      h('div.stack.tight', renderDefinitionList([
        ['Tick', job.tick ? formatTickTime(job) : 'none'], ['After', upstreams.length > 0 && upstreams.map(upstream => h('div', renderJobLink(upstream)))],
        ['On shards', !blockers && shards && formatShardRanges(shards)], ['Reason', job.reason && h('code.multiline', job.reason)],
      ]), !blockers && renderRunButtons(name, job, shards),
      !blockers && job.tick && h('div', renderButton('Show results', () => openResultsDialog(name, job)))),
      blockers?.map(renderBlocker)));
}

function renderPage({job, grid, tick, pipeline}, query) {
  const {jobs = [], error} = pipeline, findJob = name => jobs.find(candidate => candidate.name === name);
  const column = grid.ticks.find(candidate => candidate.tick === tick);
  // The graph derives a manual tick's success from the absence of a failure, which is wrong if the request named only some shards.
  const isPartialRun = findJob(job.name)?.outcome === 'succeeded' && column && !column.trigger && column.succeeded < column.shards &&
    Object.keys(column.counts).join() === 'succeeded';
  const selectedJob = !isPartialRun && (findJob(query.job) ?? findJob(job.name));
  return [
    h('div.heading', {key: 'heading'}, h('h1', `Pipeline of ${job.name}`), h('a', {href: buildHref('pipelines')}, 'All pipelines')),
    h('div.columns', {key: 'columns'},
      h('section.card', {key: 'graph', 'aria-label': 'Graph'},
        h('header', h('h2', tick && !error ? `Tick of ${formatTickTime(column ?? pipeline)}` : 'Graph'), renderGridNavigation(job, grid, query)),
        h('div.row.tick-strip', {key: 'ticks'}, renderMuted(`${grid.ticks.length ? 'Ticks' : 'No known tick'} of ${job.name}`),
          grid.ticks.map(candidate => renderTickButton(candidate, () => setQuery({tick: candidate.tick}),
            {key: candidate.tick, tabindex: 0, 'aria-pressed': String(candidate === column)}))),
        selectedJob ? renderGraph(jobs, selectedJob.name, name => setQuery({job: name})) : h('div.padded', error ? renderNotice('error', error) :
          renderNotice('warning', `${formatTickResult(column)}. This run had only some shards, so no job follows it. Choose another tick.`))),
      selectedJob && renderSelectedJobCard(selectedJob)),
  ];
}

export const pipelinePage = {title: 'Pipeline', section: 'pipelines', load: loadPage, render: renderPage};
