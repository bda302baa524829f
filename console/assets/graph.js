// The graph of a pipeline: a button for each job, over an SVG of the edges. dagre computes the coordinates.
import {Graph, layout} from './dagre.esm.js';
import {h} from './dom.js';
import {renderOutcomeSymbol} from './grid.js';
import {getStatusClass, redrawPage, renderMuted} from './widgets.js';

// These match .graph-node in charts.css, whose name is monospaced so that its height is known before it is rendered.
const nodeWidth = 168, nodeBaseHeight = 36, lineHeight = 18, columnsPerLine = 19;
const maxNodeCount = 150;

const narrowScreen = matchMedia('(width <= 700px)');
narrowScreen.onchange = redrawPage;

export const listUpstreams = job => [job.depends_on, ...job.wait_for ?? []].filter(Boolean);

/** Returns a function that lists the names connected to a given one, nearest first. */
export function newNeighborSearch(jobs) {
  const neighbors = new Map(jobs.map(job => [job.name, listUpstreams(job)]));
  for (const job of jobs) for (const upstream of listUpstreams(job)) neighbors.get(upstream)?.push(job.name);
  return start => {
    const visited = new Set([start]);
    for (const name of visited) for (const neighbor of neighbors.get(name) ?? []) visited.add(neighbor);
    return [...visited];
  };
}

/** Counts each character above U+02FF as two columns, which is an upper bound of its width. */
const countLines = name => Math.ceil([...name].reduce((sum, character) => sum + (character > '\u02ff' ? 2 : 1), 0) / columnsPerLine);

let latestLayout = {};

/** Returns the size, and the boxes and edges by index into jobs. It reuses the latest layout while only outcomes change. */
function computeLayout(jobs) {
  const rankdir = narrowScreen.matches ? 'TB' : 'LR', key = JSON.stringify([rankdir, jobs.map(job => [job.name, job.depends_on, job.wait_for])]);
  if (key === latestLayout.key) return latestLayout;
  // Nodes are keyed by index, since dagre stores them in objects, where a name such as __proto__ is not a plain key.
  const indexes = new Map(jobs.map(({name}, i) => [name, String(i)]));
  const graph = new Graph().setGraph({rankdir, nodesep: 14, ranksep: 44, marginx: 4, marginy: 4});
  for (const job of jobs) graph.setNode(indexes.get(job.name), {width: nodeWidth, height: nodeBaseHeight + lineHeight * countLines(job.name)});
  for (const job of jobs) {
    for (const upstream of listUpstreams(job).filter(name => indexes.has(name))) {
      graph.setEdge(indexes.get(upstream), indexes.get(job.name), {isWaitFor: upstream !== job.depends_on});
    }
  }
  layout(graph);
  const {width, height} = graph.graph();
  return latestLayout = {key, width, height, boxes: jobs.map((_, i) => graph.node(String(i))), edges: graph.edges().map(edge => graph.edge(edge))};
}

function renderNode(job, {x, y, width, height}, isSelected, onSelect) {
  return h('button.graph-node', {
    key: job.name, type: 'button', class: getStatusClass(job.outcome), 'data-outcome': job.outcome, 'aria-pressed': String(isSelected),
    css: {left: `${x - width / 2}px`, top: `${y - height / 2}px`, width: `${width}px`, height: `${height}px`}, onclick: () => onSelect(job.name),
  }, h('code', job.name), h('span.legend-item', renderOutcomeSymbol(job.outcome === 'succeeded' ? 'complete' : job.outcome),
    h('span.status-text', job.outcome === 'unknown' ? 'not known' : job.outcome)));
}

/** Renders the maxNodeCount jobs that are nearest to the selected one. */
export function renderGraph(allJobs, selectedName, onSelect) {
  const nearestNames = new Set(newNeighborSearch(allJobs)(selectedName).slice(0, maxNodeCount));
  const jobs = allJobs.filter(job => nearestNames.has(job.name)), {width, height, boxes, edges} = computeLayout(jobs);
  return [
    h('div.graph-scroll', {key: 'graph'}, h('div.graph', {css: {width: `${width}px`, height: `${height}px`}},
      h('svg', {width, height, 'aria-hidden': 'true'},
        h('marker', {id: 'arrow', viewBox: '0 0 8 8', refX: 8, refY: 4, markerWidth: 6, markerHeight: 6, orient: 'auto'}, h('path', {d: 'M0 0L8 4L0 8z'})),
        edges.map(({points, isWaitFor}) =>
          h('polyline', {class: isWaitFor && 'wait-for', points: points.map(({x, y}) => `${x},${y}`).join(' '), 'marker-end': 'url(#arrow)'}))),
      jobs.map((job, i) => renderNode(job, boxes[i], job.name === selectedName, onSelect)))),
    h('footer', 'A solid arrow is depends_on, and a dashed one wait_for.',
      jobs.length < allJobs.length && renderMuted(`These are the ${jobs.length} of ${allJobs.length} jobs that are nearest to the selected one.`)),
  ];
}
