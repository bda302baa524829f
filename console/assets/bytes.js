// Results and payloads, which may be any bytes.
import {h} from './dom.js';
import {formatCount} from './format.js';
import {renderMuted} from './widgets.js';

const strictDecoder = new TextDecoder('utf-8', {fatal: true, ignoreBOM: true});

export const renderText = text => text ? h('pre.value', {tabindex: 0}, text) : renderMuted('Empty.');

/** Renders the bytes that base64 encodes as text or, if they are not UTF-8, as base64 with a label. */
export function renderBytes(base64 = '') {
  const bytes = Uint8Array.from(atob(base64), character => character.charCodeAt(0));
  try {
    return renderText(strictDecoder.decode(bytes));
  } catch {
    return h('div.stack.tight', renderMuted(`${formatCount(bytes.length, 'byte')}, in base64 since this is not UTF-8:`), renderText(base64));
  }
}
