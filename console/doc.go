// Package console is the web console and the JSON API of one namespace, as one http.Handler that
// can be mounted under any prefix. It opens no port and starts nothing.
//
// Invariants:
//   - Cluster data is served only to a request that has a token or passes [Config.Authorize].
//     The page and its assets contain no data and need no authentication.
//   - Every change is logged with the user who requested it. Tokens are never logged, and never
//     appear in the part of a URL that is sent to a server.
//   - The page loads nothing from other origins and builds no markup from strings, so names,
//     parameters and output are rendered as text.
//   - One route table defines both the API and its OpenAPI document.
package console
