// Parsers and formatters for form input. A parser throws an Error that states the expected syntax.

const nanosecondsByUnit = {d: 864e11, h: 36e11, m: 6e10, s: 1e9, ms: 1e6, us: 1e3, ns: 1};

/** Formats ns in the duration syntax of a jobs file, such as 1h30m or 7d. */
export function formatGoDuration(ns = 0) {
  return Object.entries(nanosecondsByUnit).map(([unit, size]) => {
    const amount = Math.floor(ns / size);
    ns -= amount * size;
    return amount ? amount + unit : '';
  }).join('');
}

// The units of a jobs file. "M" is not one, since it may mean months.
const unitPatterns = [
  [/^ns$/, 1], [/^us$/, 1e3], [/^(ms|milliseconds?)$/i, 1e6], [/^(s|secs?|seconds?)$/i, 1e9], [/^(?:m|[Mm]in(ute)?s?)$/, 6e10],
  [/^(h|hrs?|hours?)$/i, 36e11], [/^(d|days?)$/i, 864e11], [/^(w|weeks?)$/i, 7 * 864e11],
];

export function parseDuration(text) {
  let ns = 0;
  const rest = text.replace(/(\d+(?:\.\d+)?) *([a-z]+)/gi, (_, amount, unit) => {
    ns += amount * unitPatterns.find(([pattern]) => pattern.test(unit))?.[1];
    return '';
  });
  if (rest.trim() && text.trim() !== '0' || !(ns < 9e18)) throw new Error('must be a duration with a unit, such as 500ms, 90s, 1h30m or 7d');
  return Math.round(ns);
}

export function parseCount(text) {
  if (!/^\d{0,9}$/.test(text.trim())) throw new Error('expected a non-negative integer');
  return Number(text);
}

/** Parses "0-2, 7" as [0, 1, 2, 7]. */
export function parseShards(text) {
  return [...new Set(text.replace(/\s*[-–]\s*/g, '-').split(/[\s,，]+/).filter(Boolean).flatMap(part => {
    const [, from, to = from] = part.match(/^(\d{1,4})(?:-(\d{1,4}))?$/) ?? [];
    if (!(Number(from) <= Number(to))) throw new Error(`"${part}" is not a shard: expected numbers and ranges, such as 0-3, 7`);
    return Array.from({length: to - from + 1}, (_, i) => Number(from) + i);
  }))];
}

/** Parses a JSON object of strings, or KEY=value lines. */
export function parseData(text) {
  if (text.trim().startsWith('{')) {
    let data;
    try {
      data = JSON.parse(text);
    } catch {
      throw new Error('expected KEY=value lines, or a JSON object such as {"month": "2027-01"}');
    }
    const invalidKey = Object.keys(data).find(key => typeof data[key] !== 'string');
    if (invalidKey !== undefined) throw new Error(`the value of "${invalidKey}" must be a string`);
    return data;
  }
  const pairs = new Map();
  for (const line of text.split('\n').filter(rawLine => rawLine.trim())) {
    const separatorIndex = line.indexOf('='), key = line.slice(0, separatorIndex).trim();
    if (separatorIndex < 0 || !key) throw new Error(`"${line}" is not of the form KEY=value`);
    if (pairs.has(key)) throw new Error(`"${key}" is given twice`);
    pairs.set(key, line.slice(separatorIndex + 1).trim());
  }
  return Object.fromEntries(pairs);
}

/** Formats data as KEY=value lines if parseData would round-trip them, and otherwise as JSON. */
export function formatData(data = {}) {
  const pairs = Object.entries(data);
  const isLineSafe = pairs.every(([key, value]) => /^[\w.-]+$/.test(key) && value === value.trim() && !/[\r\n]/.test(value));
  return isLineSafe ? pairs.map(pair => pair.join('=')).join('\n') : JSON.stringify(data, null, 2);
}

/** Calls parse(text), and prefixes any error with label. */
export function parseField(label, parse, text) {
  try {
    return parse(text);
  } catch (error) {
    throw new Error(`${label}: ${error.message}`);
  }
}
