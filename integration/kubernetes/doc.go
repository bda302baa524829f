// Package kubernetes builds deploy/kubernetes with kustomize, and checks the result against Kubernetes' API types. It is a
// separate module, so that shardcron does not raise the version of its users' Kubernetes libraries.
package kubernetes
