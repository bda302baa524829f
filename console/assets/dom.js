// A minimal virtual DOM. render() patches only what differs, so that polling preserves focus, selection and scroll position.
// Strings become only text nodes and attribute values, never markup.

/** h('td.num', {title: 'x'}, child, ...) returns a VNode, as in hyperscript. Empty children are omitted. */
export function h(selector, ...children) {
  const [tag, ...classes] = selector.split('.');
  const props = children[0]?.constructor === Object ? children.shift() : {};
  if (props.class) classes.push(props.class);
  return new VNode(tag, {...props, class: classes.join(' ') || undefined}, children);
}

class VNode {
  constructor(tag, props, children) {
    Object.assign(this, {tag, props, children});
  }
}

const isRenderable = child => child !== null && child !== undefined && child !== false && child !== '';

/** Patches parent's child nodes to match children. props.key identifies an element across renders of a list. */
export function render(parent, ...children) {
  const nextChildren = children.flat(Infinity).filter(isRenderable);
  const reusableNodes = Map.groupBy(parent.childNodes, node => node.identity);
  const nodes = nextChildren.map(child => {
    const identity = child instanceof VNode ? `${child.tag} ${child.props.key ?? ''}` : '#text';
    const node = reusableNodes.get(identity)?.shift() ?? createNode(child, identity);
    updateNode(node, child);
    return node;
  });
  for (const node of [...reusableNodes.values()].flat()) node.remove();
  let nextSibling = parent.firstChild;
  for (const node of nodes) {
    if (node === nextSibling) nextSibling = nextSibling.nextSibling;
    else parent.insertBefore(node, nextSibling);
  }
}

const svgTags = ['svg', 'marker', 'path', 'polyline'];

function createNode(child, identity) {
  const node = !(child instanceof VNode) ? document.createTextNode('') :
    svgTags.includes(child.tag) ? document.createElementNS('http://www.w3.org/2000/svg', child.tag) : document.createElement(child.tag);
  return Object.assign(node, {identity, props: {}});
}

function updateNode(node, child) {
  if (!(child instanceof VNode)) {
    if (node.data !== String(child)) node.data = child;
    return;
  }
  // An element with data-follow stays scrolled to its end, unless the user has scrolled away. A new one is not laid out yet.
  if (child.props['data-follow'] && node.scrollTop + node.clientHeight >= node.scrollHeight - 4) {
    queueMicrotask(() => { node.scrollTop = node.scrollHeight; });
  }
  render(node, child.children); // first, since a select's value needs its options
  for (const name of Object.keys({...node.props, ...child.props})) {
    if (child.props[name] !== node.props[name]) setProperty(node, name, child.props[name]);
  }
  node.props = child.props;
}

function setProperty(node, name, value) {
  if (name === 'key') return;
  if (name.startsWith('on')) node[name] = value ?? null;
  else if (name === 'checked') node.checked = Boolean(value);
  else if (name === 'value') node.value = value ?? '';
  else if (name === 'css') for (const [key, text] of Object.entries(value ?? {})) node.style.setProperty(key, text);
  else if (value === undefined || value === null || value === false) node.removeAttribute(name);
  else node.setAttribute(name, value === true ? '' : value);
}
