// Package clientstore gives this module's optional packages the store of a shardcron.Client, which its API does not expose.
package clientstore

import "github.com/shardcron/shardcron/registry"

// GetStore returns the store of client, which must be a *shardcron.Client. The root package sets it during initialization.
var GetStore func(client any) *registry.AdminStore
