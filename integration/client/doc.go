// Package client tests the Client against a real etcd and real schedulers.
package client
