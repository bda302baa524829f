// Package importer converts another scheduler's configuration to a jobs file or to Go source.
//
// The result is always valid, and everything that is omitted or behaves differently has a [Note]. A job that cannot be
// imported is written as a comment.
//
// Each format has a converter that produces jobSpec values. Both outputs are rendered from those, after jobsfile has
// validated each one. ElasticJob's YAML, properties and XML are all read into flat settings, so they cannot disagree.
package importer
