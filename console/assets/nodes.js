// The Nodes page: the live nodes with their shards, and the doctor dialog.
import {canWrite, captureError, get, post, session} from './api.js';
import {renderFailingNode} from './attention.js';
import {confirmAction, openDialog, runAction} from './dialog.js';
import {h} from './dom.js';
import {describeShards, formatCount, formatDuration, formatNumber, formatShardRanges, getNodeName} from './format.js';
import {
  buildHref, renderBadge, renderButton, renderDefinitionList, renderEmptyState, renderFinding, renderJobLink, renderMuted, renderNotice,
  renderRelativeTime, renderTag,
} from './widgets.js';

const maxJobCount = 10;

function confirmDrain({id, name}) {
  const text = 'Its shards move to other nodes as their runs end, and it gets no new ones until you undo this or it restarts. ' +
    'Jobs that no other node can take stop.';
  confirmAction(`Drain ${name}`, text, 'Drain', async () => {
    await post('nodes/-/drain', id);
    return `Draining ${name}.`;
  }, true);
}

const undrainNode = ({id, name}) => runAction(async () => {
  await post('nodes/-/undrain', id);
  return `${name} takes shards again.`;
});

async function openDoctorDialog() {
  let result;
  const {redraw} = openDialog({
    title: 'Health check of etcd and the cluster', isWide: true,
    renderBody: () => !result ? renderMuted('Checking…') : result.error ? renderNotice('error', result.error) :
      h('div.stack.tight', result.findings.map(renderFinding)),
  });
  result = await captureError(get('doctor'));
  redraw();
}

function renderNodeCard(node, isSelected) {
  const clockSkewMs = Math.abs(node.clock_ahead_ns / 1e6);
  return h('section.card', {key: node.id, 'data-row': true, class: isSelected && 'selected', 'aria-label': node.name},
    h('header', h('div.row', h('h2', node.name), renderBadge(node.state), node.leader && renderTag('leader')),
      h('div.tools', session.history && h('a', {href: buildHref('history', {node: node.id})}, 'Runs'),
        canWrite() && (node.state === 'drained' ? renderButton('Undo drain', () => undrainNode(node), {class: 'quiet'}) :
          node.state !== 'draining' && renderButton('Drain', () => confirmDrain(node), {class: 'quiet'})))),
    h('div.items', renderDefinitionList([
      ['Load', `${formatCount(node.shards, 'shard')} of ${formatCount(node.jobs, 'job')}, ${formatNumber(node.running)} running`],
      ['Joined', renderRelativeTime(node.joined)],
      ['Labels', Object.entries(node.labels ?? {}).map(pair => pair.join('=')).join(', ')], ['Weight', node.weight !== 1 && node.weight],
      ['Handlers', node.handlers?.join(', ')],
      ['Clock', clockSkewMs >= 1000 && `${formatDuration(clockSkewMs)} ${node.clock_ahead_ns > 0 ? 'ahead' : 'behind'}`],
      ['Id', h('code.muted', node.id)],
    ]),
    h('div', node.holds.map(({job, shards}) =>
      h('div.owned-shards', {key: job}, renderJobLink(job), renderMuted(shards.length > 6 ?
        `${formatCount(shards.length, 'shard')}: ${formatShardRanges(shards, 3)}` : describeShards(shards)))),
      node.jobs > maxJobCount && h('a', {href: buildHref('jobs', {node: node.id})}, `All ${formatCount(node.jobs, 'job')}`),
      node.jobs === 0 && renderMuted('It owns no shard.'))));
}

function renderPage({items}, {id}) {
  const nodes = items.toSorted((a, b) => (b.id === id) - (a.id === id));
  return [
    h('div.heading', {key: 'heading'}, h('h1', 'Nodes'), renderButton('Run health check', openDoctorDialog)),
    id && nodes[0]?.id !== id && renderNotice('warning', `${getNodeName(id)} has left, or has joined again under another id. `,
      session.history && h('a', {href: buildHref('history', {node: id})}, 'See what it ran')),
    nodes.map(renderFailingNode),
    nodes.length ? h('div.nodes', {key: 'nodes'}, nodes.map(node => renderNodeCard(node, node.id === id))) :
      h('div.card', renderEmptyState('No node is up',
        'A node is a running Scheduler, or shardcron agent, with the same etcd and namespace as this console. Nothing runs until one joins.')),
  ];
}

export const nodesPage = {title: 'Nodes', section: 'nodes', load: () => get('nodes', {holds: maxJobCount}), render: renderPage};
